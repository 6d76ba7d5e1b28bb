"""Running members on joblib's workers, from a cache where there is one."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import astuple
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

import joblib
from sklearn.utils.parallel import Parallel, delayed

from skepd._compat import dask_client, is_inside_joblib
from skepd._data._evidence import TrainingSet
from skepd._ensemble._fingerprint import fingerprint
from skepd._ensemble._member import Checkpoints, Predictions, train_members
from skepd._learners import Learner, Member

_CLUSTER_ATTEMPTS = 3


class Workers:
    def __init__(self, learner: Learner, data: TrainingSet, n_jobs: int | None, memory: Any):
        self._learner, self._data, self._memory = learner, data, memory
        self._cluster = dask_client()
        self._on_cluster: Any = None
        # Inside another joblib call, such as GridSearchCV's, the cores are already taken.
        is_nested = is_inside_joblib() and self._cluster is None
        is_alone = is_nested or (learner.needs_one_process and self._cluster is None)
        self.n_jobs = 1 if is_alone else joblib.effective_n_jobs(n_jobs)
        self._key = None if memory is None else fingerprint((version("skepd"), learner, data))

    def run(
        self, members: Iterable[Member], n_members: int, checkpoints: Checkpoints
    ) -> Iterator[Predictions]:
        """The members' predictions, in their order, so that sums do not depend on n_jobs."""
        stacks = _in_stacks(iter(members), n_members, self._learner.stack_size)
        if self._cluster is None or self.n_jobs == 1:
            results = self._dispatch(stacks, self._data, checkpoints)
        else:
            results = self._dispatch_to_cluster(list(stacks), checkpoints)
        for batch in results:
            yield from batch

    def _dispatch(
        self, stacks: Iterable[list[Member]], data: Any, checkpoints: Checkpoints
    ) -> Iterator[list[Predictions]]:
        train = delayed(_train_or_recall)
        return Parallel(self.n_jobs, return_as="generator", batch_size=1)(
            train(self._learner, data, stack, checkpoints, self._memory, self._key)
            for stack in stacks
        )

    def _dispatch_to_cluster(
        self, stacks: list[list[Member]], checkpoints: Checkpoints
    ) -> Iterator[list[Predictions]]:
        """Send the data once to each worker, and again only if all copies died with theirs."""
        for attempts_left in reversed(range(_CLUSTER_ATTEMPTS)):
            if self._on_cluster is None:
                self._on_cluster = self._cluster.scatter(self._data, broadcast=True, hash=False)
            try:
                for batch in self._dispatch(stacks.copy(), self._on_cluster, checkpoints):
                    del stacks[0]
                    yield batch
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
    checkpoints: Checkpoints,
    memory: Any,
    key: str | None,
) -> list[Predictions]:
    train = partial(train_members, learner, data, members, checkpoints)
    if key is None:
        return train()
    cached = memory.cache(_under_key, ignore=["train"])
    return [
        Predictions(*fields) for fields in cached(fingerprint((key, members, checkpoints)), train)
    ]


def _under_key(key: str, train: Any) -> list[tuple[Any, ...]]:
    # Plain tuples, so that a cache holds no class of ours.
    return [astuple(predictions) for predictions in train()]
