"""Getting labels checked by a person: which rows, a sheet or a page of them, and the way back."""

from skepd.review._answers import read_sheet
from skepd.review._page import write_report
from skepd.review._planning import rows_needed
from skepd.review._selection import next_rows
from skepd.review._sheet import write_sheet

__all__ = ["next_rows", "read_sheet", "rows_needed", "write_report", "write_sheet"]
