"""Rows, labels and the other per-row evidence, their checks, and the issue table."""
