"""Running members on joblib's workers, from a cache where there is one."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import astuple
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from skepd._data._rows import TrainingSet
from skepd._ensemble._fingerprint import fingerprint
from skepd._ensemble._holdout import Member
from skepd._ensemble._member import Ballot, Course, train_members
from skepd._learners import Learner

_CLUSTER_ATTEMPTS = 3


class Workers:
    def __init__(self, learner: Learner, data: TrainingSet, n_jobs: int | None, memory: Any):
        self._learner, self._data, self._memory = learner, data, memory
        backend, _ = get_active_backend()
        self._cluster: Any = getattr(backend, "client", None)
        self._on_cluster: Any = None
        # Inside another joblib call, such as GridSearchCV's, the cores are already taken.
        is_nested = bool(backend.nesting_level) and self._cluster is None
        is_alone = is_nested or (learner.needs_one_process and self._cluster is None)
        self.n_jobs = 1 if is_alone else joblib.effective_n_jobs(n_jobs)
        self._key = None if memory is None else fingerprint((version("skepd"), learner, data))

    def run(self, members: Iterable[Member], n_members: int, course: Course) -> Iterator[Ballot]:
        """The members' ballots, in their order, so that sums do not depend on n_jobs."""
        stacks = _in_stacks(iter(members), n_members, self._learner.stack_size)
        if self._cluster is None or self.n_jobs == 1:
            results = self._dispatch(stacks, self._data, course)
        else:
            results = self._dispatch_to_cluster(list(stacks), course)
        for ballots in results:
            yield from ballots

    def _dispatch(
        self, stacks: Iterable[list[Member]], data: Any, course: Course
    ) -> Iterator[list[Ballot]]:
        train = delayed(_train_or_recall)
        return Parallel(self.n_jobs, return_as="generator", batch_size=1)(
            train(self._learner, data, stack, course, self._memory, self._key) for stack in stacks
        )

    def _dispatch_to_cluster(
        self, stacks: list[list[Member]], course: Course
    ) -> Iterator[list[Ballot]]:
        """Send the data once to each worker, and again only if all copies died with theirs."""
        for attempts_left in reversed(range(_CLUSTER_ATTEMPTS)):
            if self._on_cluster is None:
                self._on_cluster = self._cluster.scatter(self._data, broadcast=True, hash=False)
            try:
                for ballots in self._dispatch(stacks.copy(), self._on_cluster, course):
                    del stacks[0]
                    yield ballots
                return
            except CancelledError:
                self._on_cluster = None
                if not attempts_left:
                    raise


def _in_stacks(members: Iterator[Member], n_members: int, size: int) -> Iterator[list[Member]]:
    """Stacks of even size. n_jobs has no say, since a stack's members draw dropout together."""
    n_stacks = -(-n_members // size)
    for number in range(n_stacks):
        yield list(islice(members, (n_members + number) // n_stacks))


def _train_or_recall(
    learner: Learner,
    data: TrainingSet,
    members: list[Member],
    course: Course,
    memory: Any,
    key: str | None,
) -> list[Ballot]:
    train = partial(train_members, learner, data, members, course)
    if key is None:
        return train()
    cached = memory.cache(_under_key, ignore=["train"])
    return [Ballot(*fields) for fields in cached(fingerprint((key, members, course)), train)]


def _under_key(key: str, train: Any) -> list[tuple[Any, ...]]:
    # Plain tuples, so that a cache holds no class of ours.
    return [astuple(ballot) for ballot in train()]
