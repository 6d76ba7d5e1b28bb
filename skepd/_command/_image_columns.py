"""Columns that hold images, or their paths."""

import io
import os
from pathlib import Path

import pandas as pd

from skepd._command._image_folder import IMAGE_NAME
from skepd._extras import needs_extra

Image = Path | bytes | None


def are_images(sample: list[object]) -> bool:
    named = [IMAGE_NAME.search(cell) for cell in sample if isinstance(cell, str)]
    stored = (cell for cell in sample if isinstance(cell, bytes))
    return 2 * sum(map(bool, named)) > len(sample) or any(map(_is_image, stored))


def _is_image(content: bytes) -> bool:
    with needs_extra("review"):
        from PIL import Image

    try:
        Image.open(io.BytesIO(content))
    except (OSError, Image.DecompressionBombError):
        return False
    return True


def images_of(column: pd.Series, source: Path) -> list[Image]:
    """Paths start at the table's folder. If no file is there, they may start at the working one."""
    cells = [cell if isinstance(cell, str | bytes) else "" for cell in column.tolist()]
    if source.is_dir():
        return [source.absolute() / cell for cell in cells]  # type: ignore[operator]

    def starting_at(folder: Path) -> list[Image]:
        return [
            folder / os.path.expanduser(cell.strip().replace("\\", "/"))
            if cell and isinstance(cell, str)
            else cell or None
            for cell in cells
        ]

    beside = starting_at(source.absolute().parent)
    if not any(map(is_found, beside)) and any(map(is_found, here := starting_at(Path.cwd()))):
        return here
    return beside


def is_found(image: Image) -> bool:
    return os.path.isfile(image) if isinstance(image, Path) else image is not None
