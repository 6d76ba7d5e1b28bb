"""Texts and images that hold nothing to judge a label by."""

import io
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from skepd._command._columns import _GAPS

EMPTY_TEXT, JUNK_TEXT = "empty text", "junk text"
BLANK_IMAGE, NO_IMAGE = "blank image", "unreadable image"

# Between the darkest and the lightest pixel of a thumbnail, of 255.
_LEAST_CONTRAST = 3
_LETTER = re.compile(r"[^\W\d_]|[\u2600-\u27bf\U0001f300-\U0001faff]")
_TAG = re.compile(r"</?[a-z][^<>]{0,200}>|&#?\w{2,8};")
_FILLER = re.compile(rf"{_GAPS}|\[(deleted|removed)\]|([a-z])\2{{3,}}|(asdf|qwer)\w*|lorem ipsum.*")


def text_faults(texts: np.ndarray) -> np.ndarray:
    """For each loosely spelled text, what is wrong with it, or ""."""
    codes, distinct = pd.factorize(texts)
    return np.array(list(map(_fault, distinct)), dtype=object)[codes]


def _fault(text: str) -> str:
    if not text:
        return EMPTY_TEXT
    is_garbled = text.count("\N{REPLACEMENT CHARACTER}") > len(text) / 4
    if is_garbled or _FILLER.fullmatch(text) or not _LETTER.search(_TAG.sub("", text[:2_000])):
        return JUNK_TEXT
    return ""


def thumbnails(images: list[Path | bytes | None], side: int) -> tuple[np.ndarray, np.ndarray]:
    """Small squares, with the colours first; and what is wrong with each image, or ""."""
    pixels = np.zeros((len(images), 3, side, side), np.uint8)
    faults = np.full(len(images), NO_IMAGE, dtype=object)
    for at, image in enumerate(images):
        if image is not None:
            # Pillow's decoders raise errors of many kinds on a damaged file.
            with suppress(Exception):
                pixels[at], faults[at] = _thumbnail(image, side), ""
    is_flat = np.ptp(pixels, axis=(2, 3)).max(axis=1) < _LEAST_CONTRAST
    faults[is_flat & (faults == "")] = BLANK_IMAGE
    return pixels, faults


def _thumbnail(file: Path | bytes, side: int) -> np.ndarray:
    from PIL import Image, ImageOps

    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as opened:
        opened.draft(None, (4 * side, 4 * side))  # a JPEG decodes far quicker at that size
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith(("I", "F")):  # of any range, which a conversion would clip
            values = np.nan_to_num(np.asarray(image, dtype=np.float32))
            image = Image.fromarray(255 * (values - values.min()) / (np.ptp(values) or 1))
        elif image.has_transparency_data:
            grey = Image.new("RGBA", image.size, "gray")  # on which black and white both show
            image = Image.alpha_composite(grey, image.convert("RGBA"))
        small = image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
    return np.asarray(small).transpose(2, 0, 1)
