"""The one reader of users' tables: data files, review sheets and tables of events."""

from skepd._tables._formulas import escape_formula, unescape_formula
from skepd._tables._header import find_column, loose_spelling
from skepd._tables._reading import read_table

__all__ = ["escape_formula", "find_column", "loose_spelling", "read_table", "unescape_formula"]
