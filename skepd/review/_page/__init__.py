"""The report: one HTML file with the findings, and the rows to answer."""

from skepd.review._page._report import write_report

__all__ = ["write_report"]
