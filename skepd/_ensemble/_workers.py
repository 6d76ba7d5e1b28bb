"""Running members on joblib's workers, from a cache where there is one."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import joblib
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from skepd._compat import backend_traits, dask_client, is_inside_joblib
from skepd._data._evidence import TrainingSet
from skepd._ensemble._cache import recall_or_train
from skepd._ensemble._fingerprint import fingerprint, installed_code
from skepd._ensemble._member import Checkpoints, Predictions, train_members
from skepd._ensemble._named_files import named_files
from skepd._ensemble._quiet import not_converging
from skepd._learners import Learner, Member
from skepd._learners._boosters import trained_starts
from skepd._learners._threads import sharing_cores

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
        self._key = None
        if memory is not None:
            files = named_files(data.X)
            self._key = fingerprint((installed_code(), get_config(), learner, data, files))

    def without_trained_start(self) -> "Workers | None":
        """Workers whose boosters start from nothing, or None if these do already."""
        params = self._data.params
        if not (starts := trained_starts(self._learner.estimator, params)):
            return None
        data = replace(self._data, params={k: v for k, v in params.items() if k not in starts})
        return Workers(self._learner, data, self.n_jobs, self._memory)

    def run(
        self, members: Iterable[Member], n_members: int, checkpoints: Checkpoints
    ) -> Iterator[Predictions]:
        """The members' predictions, in their order, so that sums do not depend on n_jobs."""
        stacks = _in_stacks(iter(members), n_members, self._learner.stack_size)
        if self._cluster is None or self.n_jobs == 1:
            results = self._dispatch(stacks, None, checkpoints)
        else:
            results = self._dispatch_to_cluster(list(stacks), checkpoints)
        for batch in results:
            yield from batch

    def _dispatch(
        self, stacks: Iterable[list[Member]], scattered: Any, checkpoints: Checkpoints
    ) -> Iterator[list[Predictions]]:
        settings = (checkpoints, self._memory, self._key, self.n_jobs)
        data = self._data if scattered is None else scattered
        here = None if scattered is None else _StaysHere(self._data)
        tasks = ((self._learner, data, here, stack, *settings) for stack in stacks)
        if self.n_jobs == 1:
            return (_train_or_recall(*task) for task in tasks)
        return _in_parallel(tasks, self.n_jobs)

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


class _StaysHere:
    """The data of a task that joblib runs in this process, where nothing resolves Dask's Future.

    It does so whenever it finds one thread in the cluster, as it may after a worker's death.
    """

    def __init__(self, data: TrainingSet) -> None:
        self.data = data

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def _in_parallel(tasks: Iterator[tuple[Any, ...]], n_jobs: int) -> Iterator[list[Predictions]]:
    is_threads, streams = backend_traits()
    if is_threads:
        # scikit-learn's Parallel would rewrite the warning filters, which threads share.
        train = partial(joblib.delayed(_configured), get_config())
        pool = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)
        yield from pool(train(*task) for task in tasks)
    elif streams:
        pool = Parallel(n_jobs, return_as="generator", batch_size=1)
        yield from pool(delayed(_train_or_recall)(*task) for task in tasks)
    else:
        with Parallel(n_jobs, batch_size=1) as pool:
            while some := list(islice(tasks, n_jobs)):
                yield from pool(delayed(_train_or_recall)(*task) for task in some)


def _configured(config: dict[str, Any], *task: Any) -> list[Predictions]:
    with config_context(**config):
        return _train_or_recall(*task)


def _in_stacks(members: Iterator[Member], n_members: int, size: int) -> Iterator[list[Member]]:
    """Stacks of even size. n_jobs has no say, since a stack's members draw dropout together."""
    n_stacks = -(-n_members // size)
    for number in range(n_stacks):
        yield list(islice(members, (n_members + number) // n_stacks))


def _train_or_recall(
    learner: Learner,
    data: Any,
    here: _StaysHere | None,
    members: list[Member],
    checkpoints: Checkpoints,
    memory: Any,
    key: str | None,
    n_jobs: int,
) -> list[Predictions]:
    if not isinstance(data, TrainingSet) and here is not None:
        data = here.data
    train = partial(train_members, learner, data, members, checkpoints)
    with not_converging(), sharing_cores(n_jobs):
        if key is None:
            return train()
        return recall_or_train(memory, joblib.hash((key, members, checkpoints)), train)
