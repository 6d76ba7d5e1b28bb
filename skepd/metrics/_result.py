"""A corrected score, and its sentence."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class TrueScore:
    """The result of ``true_score``, ``true_difference`` or ``true_prevalence``. Print it.

    Attributes
    ----------
    estimate : float
        The figure on the true labels. NaN if it is undefined, as a recall without positives is.
    interval : (float, float)
        A 95% interval for the figure on these rows, had all of them been checked. With ``groups``
        it is for new groups, and so equals ``population_interval``.
    population_interval : (float, float)
        A 95% interval for new rows like these, which adds the chance of the test set itself.
    observed : float
        The figure on the labels as they were given.
    name : str
        What was measured.
    n_rows, n_verified : int
        How many rows have a label, and how many of those an answer.
    n_groups : int or None
        How many groups there are, with ``groups``.
    assumption : str
        What the intervals take for granted.
    """

    estimate: float
    interval: tuple[float, float]
    population_interval: tuple[float, float]
    observed: float
    name: str
    n_rows: int
    n_verified: int
    n_groups: int | None
    assumption: str

    def __repr__(self) -> str:
        own, new = (
            "{:.3f} to {:.3f}".format(*each) for each in (self.interval, self.population_interval)
        )
        spans = f"{own} for these rows, and {new} for new ones"
        rows = f"{self.n_rows:,} labels"
        if self.n_groups is not None:
            spans, rows = f"{new} for new groups", f"{rows} from {self.n_groups:,} groups"
        return (
            f"Corrected for label errors by a check of {self.n_verified:,} of {rows}, the "
            f"{self.name} was {self.estimate:.3f} (95% interval {spans}), against "
            f"{self.observed:.3f} on the given labels. {self.assumption}"
        )
