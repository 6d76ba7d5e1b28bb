"""Getting labels checked by a person."""

from skepd.review._selection import next_rows

__all__ = ["next_rows"]
