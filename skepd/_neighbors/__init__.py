"""One nearest-neighbour search, and what it shows: copies, and rows that do not belong."""
