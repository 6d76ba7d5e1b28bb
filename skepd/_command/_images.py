"""Users' images, as an encoder takes them."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from skepd._extras import needs_extra

# A JPEG decodes much faster at a fraction of its size, and encoders take far fewer pixels.
_ENOUGH_PIXELS = 1024
_DEPTHS = (8, 12, 16)


def image_bytes(source: Path | bytes | None) -> bytes | None:
    try:
        return source.read_bytes() if isinstance(source, Path) else source
    except OSError:
        return None


def open_image(source: Path | bytes, side: int = _ENOUGH_PIXELS) -> Any:
    """Upright, in 8-bit RGB. None if it is no image, or not a whole one."""
    with needs_extra("embed"):
        from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as opened:
            opened.draft(None, (side, side))
            image = ImageOps.exif_transpose(opened)
        if image.mode.startswith(("I", "F")):  # Pillow would turn all above 255 white
            image = Image.fromarray(_in_eight_bits(np.asarray(image)))
        if image.has_transparency_data:  # on grey, both black and white strokes show
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "grey"), image.convert("RGBA")
            )
        return image.convert("RGB")
    except MemoryError:
        raise
    except Exception:  # each format's decoder has errors of its own
        return None


def _in_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """From the least usual range that holds them, so that a dark image stays dark."""
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    low, high = min(values.min(), 0), values.max()
    tops = [1] * (pixels.dtype.kind == "f") + [2**depth - 1 for depth in _DEPTHS]
    top = next((each for each in tops if high <= each), high)
    return np.round((values - low) * (255 / (top - low))).astype(np.uint8)
