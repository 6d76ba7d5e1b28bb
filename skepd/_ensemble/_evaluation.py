"""Runs the members, picks their training length, and sums their predictions (Algorithm 1)."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy.special import entr
from tqdm.auto import tqdm

from skepd._data._evidence import TrainingSet
from skepd._data._labels import log_losses
from skepd._ensemble._epochs import best_checkpoint, checkpoints_up_to, unexplained_share
from skepd._ensemble._member import Checkpoints, Predictions
from skepd._ensemble._start import is_sound_start
from skepd._ensemble._workers import Workers
from skepd._learners import Member


@dataclass
class Evaluation:
    """What the members say about each row, none of them having trained on it."""

    vote_shares: np.ndarray
    mean_proba: np.ndarray
    n_votes: np.ndarray
    n_members: int
    epochs: int | None
    curve: dict[str, np.ndarray]
    engine: str


class _Tally:
    """Running sums at one checkpoint."""

    def __init__(self, data: TrainingSet) -> None:
        shape = (len(data), 1 if data.is_numeric else len(data.classes))
        self.votes = np.zeros(shape, dtype=np.int32)
        self.proba = np.zeros(shape, dtype=float if data.is_numeric else np.float32)
        self.engines: set[str] = set()
        self.n_members = 0
        self.panel: np.ndarray | None = None

    def add(self, predictions: Predictions, checkpoint: int) -> None:
        # A pilot that stopped early stands as it was.
        checkpoint = min(checkpoint, len(predictions.votes) - 1)
        self.votes[predictions.held_out, predictions.votes[checkpoint]] += 1
        self.proba[predictions.held_out] += predictions.proba[checkpoint]
        if predictions.panel is not None:
            if self.panel is None:
                self.panel = np.zeros((*predictions.panel.shape[:2], len(self.votes)), np.float16)
            # A running mean. The members that have a panel come first.
            rows = predictions.held_out
            step = (predictions.panel - self.panel[:, :, rows]) / self.votes[rows].sum(axis=1)
            self.panel[:, :, rows] += step
        self.engines.add(predictions.engine)
        self.n_members += 1

    def vote_shares(self) -> np.ndarray:
        return self.votes / self.votes.sum(axis=1, keepdims=True)

    def measures(self, data: TrainingSet) -> tuple[float, float]:
        """The mean entropy of the vote shares, and the share of votes for the given label."""
        shares, weights = self.vote_shares(), data.label_weights
        agreement = np.average(shares[np.arange(len(data)), data.labels], weights=weights)
        return np.average(entr(shares).sum(axis=1), weights=weights), agreement

    def evaluation(self, epochs: int | None, curve: dict[str, np.ndarray]) -> Evaluation:
        n_votes, engine = self.votes.sum(axis=1), " and ".join(sorted(self.engines))
        return Evaluation(
            self.vote_shares(), self.mean(), n_votes, self.n_members, epochs, curve, engine
        )

    def mean(self) -> np.ndarray:
        return self.proba / self.proba.sum(axis=1, keepdims=True)


class _ValueTally(_Tally):
    """A regressor's values have no entropy, and their agreement is R²."""

    def mean(self) -> np.ndarray:
        return self.proba / self.votes

    def measures(self, data: TrainingSet) -> tuple[float, float]:
        return 0, 1 - unexplained_share(self.mean()[:, 0], data.labels, data.label_weights)


@dataclass
class Ensemble:
    workers: Workers
    data: TrainingSet
    members: Iterator[Member]
    n_pilots: int
    progress: tqdm
    has_panel: bool = False
    # The checkpoints up to the members' length, and the search that chose it, if there was one.
    _lengths: tuple[int, ...] = field(default=(), init=False)
    _search: dict[str, np.ndarray] | None = field(default=None, init=False)
    _tally: _Tally = field(init=False)

    @property
    def panel(self) -> np.ndarray | None:
        """Its scores, as (judges, classes, rows); None where it stepped aside."""
        return self._tally.panel

    def evaluate(self, n_members: int, member_epochs: Any, full_length: int | None) -> Evaluation:
        if fresh := self.workers.without_trained_start():
            self._settle_start(fresh, member_epochs, full_length)
        return self._evaluate(n_members, member_epochs, full_length)

    def _settle_start(self, fresh: Workers, member_epochs: Any, full_length: int | None) -> None:
        """Try the first members with the user's trained start and without it."""
        pilots = list(islice(self.members, self.n_pilots))
        self.members = chain(pilots, self.members)
        self.progress.total += 2 * len(pilots)
        # The search by entropy needs two votes a row, and the pilots give one.
        epochs = "auto" if member_epochs == "entropy" else member_epochs

        def held_out_proba(workers: Workers) -> np.ndarray:
            trial = Ensemble(workers, self.data, iter(pilots), len(pilots), self.progress)
            return trial._evaluate(len(pilots), epochs, full_length).mean_proba

        if not is_sound_start(held_out_proba(self.workers), held_out_proba(fresh), self.data):
            self.workers = fresh

    def _evaluate(self, n_members: int, member_epochs: Any, full_length: int | None) -> Evaluation:
        """Settle the members' length. Those that take part in the search count as members."""
        self._tally = (_ValueTally if self.data.is_numeric else _Tally)(self.data)
        if full_length is not None and member_epochs == "auto":
            self._search_with_pilots(checkpoints_up_to(full_length))
        elif full_length is not None and member_epochs == "entropy":
            self._search_for_least_entropy(n_members, checkpoints_up_to(full_length))
        elif full_length is not None:
            self._lengths = checkpoints_up_to(int(member_epochs))
        return self.grow_to(n_members)

    def grow_to(self, n_members: int) -> Evaluation:
        tally, lengths = self._tally, self._lengths
        for predictions in self._run(n_members - tally.n_members, Checkpoints(lengths)):
            tally.add(predictions, 0)
        curve = self._search or _curve(lengths[-1:], [tally.measures(self.data)] if lengths else [])
        return tally.evaluation(lengths[-1] if lengths else None, curve)

    def _search_with_pilots(self, checkpoints: tuple[int, ...]) -> None:
        pilots = list(self._run(self.n_pilots, Checkpoints(checkpoints, "pilot")))
        checkpoints = checkpoints[: max(len(predictions.votes) for predictions in pilots)]
        measure = self._measure_values if self.data.is_numeric else self._measure_pilots
        measures = np.array([measure(pilots, at) for at in range(len(checkpoints))])
        if self.data.is_numeric:
            best = int(np.argmax(measures[:, 1]))
        else:
            best = best_checkpoint(measures[:, 1], measures[:, 2], self.data.is_used.sum())
        self._search, self._lengths = _curve(checkpoints, measures[:, :2]), checkpoints[: best + 1]
        while pilots:
            self._tally.add(pilots.pop(0), best)

    def _search_for_least_entropy(self, n_members: int, checkpoints: tuple[int, ...]) -> None:
        tallies = [_Tally(self.data) for _ in checkpoints]
        for predictions in self._run(n_members, Checkpoints(checkpoints, "all")):
            for at, tally in enumerate(tallies):
                tally.add(predictions, at)
        self._search = _curve(checkpoints, [tally.measures(self.data) for tally in tallies])
        best = int(np.argmin(self._search["entropy"]))
        self._tally, self._lengths = tallies[best], checkpoints[: best + 1]

    def _measure_values(self, pilots: list[Predictions], at: int) -> list[float]:
        tally = _ValueTally(self.data)
        for predictions in pilots:
            tally.add(predictions, at)
        return list(tally.measures(self.data))

    def _measure_pilots(self, pilots: list[Predictions], at: int) -> list[float]:
        """Entropy, agreement and loss. One vote has no entropy, so the probabilities' stands in."""
        entropy, agrees, loss, rows = [], [], [], []
        for predictions in pilots:
            last = min(at, len(predictions.votes) - 1)
            entropy.append(entr(predictions.proba[last]).sum(axis=1))
            labels = self.data.labels[predictions.held_out]
            agrees.append(predictions.votes[last] == labels)
            loss.append(log_losses(predictions.proba[last], labels))
            rows.append(predictions.held_out)
        weights = self.data.label_weights
        weights = None if weights is None else weights[np.concatenate(rows)]
        return [np.average(np.concatenate(x), weights=weights) for x in (entropy, agrees, loss)]

    def _run(self, n_members: int, checkpoints: Checkpoints) -> Iterator[Predictions]:
        if not n_members:
            return
        # The pilots hold out every row between them.
        checkpoints = replace(checkpoints, n_with_panel=self.has_panel * self.n_pilots)
        for predictions in self.workers.run(
            islice(self.members, n_members), n_members, checkpoints
        ):
            _show_engine(self.progress, predictions.engine)
            self.progress.update()
            yield predictions


def _show_engine(progress: tqdm, engine: str) -> None:
    name, _, reason = engine.partition(": ")
    description = f"members ({name} engine)"
    # The reason gets a line of its own, since a bar is cut to the terminal's width.
    if reason and not progress.disable and description not in progress.desc:
        progress.write(f"Members train in {name}'s own loop: {reason}.", file=sys.stderr)
    progress.set_description(description, refresh=False)


def _curve(epochs: Iterable[int], measures: Any) -> dict[str, np.ndarray]:
    entropy, agreement = np.array(measures, dtype=float).reshape(-1, 2).T
    return {"epochs": np.array(epochs, dtype=int), "entropy": entropy, "agreement": agreement}
