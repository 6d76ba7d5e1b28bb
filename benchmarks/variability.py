"""What the benchmarks of the diagnostics share: results as saved cells, and back."""

from dataclasses import fields

import numpy as np

from skepd.diagnostics import RedundancyCurve


def curve_from_cell(cell):
    values = [cell[field.name] for field in fields(RedundancyCurve)]
    return RedundancyCurve(*(np.array(v) if isinstance(v, list) else v for v in values))


def gap_to_cell(result):
    names = ["random_score", "subject_score", "gap", "interval"]
    return {name: getattr(result, name) for name in names}


def gap_text(cell):
    low, high = cell["interval"]
    return f"{cell['gap']:.3f} ({low:.3f} to {high:.3f})"
