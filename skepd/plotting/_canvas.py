"""matplotlib, imported only when something is drawn."""

from typing import Any

from skepd._extras import needs_extra


def pyplot() -> Any:
    """Called before any training too, so that a missing extra costs no work."""
    with needs_extra("plot"):
        from matplotlib import pyplot
    return pyplot


def axes_or_new(ax: Any) -> Any:
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def as_text(value: Any) -> str:
    """matplotlib would read what stands between two dollar signs as a formula."""
    return str(value).replace("$", r"\$")
