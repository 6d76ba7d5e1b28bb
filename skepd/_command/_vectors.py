"""Giving columns of texts and images their embeddings."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from skepd._command._columns import Column
from skepd._command._embedding import Embedder, content_key
from skepd._command._images import image_bytes, open_image
from skepd._command._pretrained import Medium, find_model
from skepd._command._rows import Rows
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._page._numbers import counted

_LONGEST_TEXT = 10_000
_MOST_NAMED = 20


def find_embedders(
    columns: list[Column], of_texts: str | None, of_images: str | None, folder: Path
) -> dict[str, Embedder]:
    """For each kind of column that needs one. The names are those of --embed and --image-model."""
    kinds = {column.kind for column in columns}
    if of_texts is not None and "text" not in kinds:
        raise ValueError(
            "--embed needs a column of texts of several words, and none is used. Leave it out: "
            "images and columns of embeddings are used without it."
        )
    if of_images is not None and "image" not in kinds:
        raise ValueError("--image-model needs images, and there are none. Leave it out.")
    names: dict[Medium, str | None] = {"text": of_texts, "image": of_images or ""}
    embedders: dict[str, Embedder] = {}
    for medium, name in names.items():
        if name is not None and medium in kinds:
            embedders[medium] = Embedder(find_model(medium, name), folder)
            embedders[medium].check()
    return embedders


def with_vectors(columns: list[Column], rows: Rows, embedders: dict[str, Embedder]) -> list[Column]:
    def vectors(column: Column) -> np.ndarray | None:
        if column.kind not in embedders:
            return column.vectors
        return (_of_texts if column.kind == "text" else _of_images)(
            column, rows, embedders[column.kind]
        )

    return [replace(column, vectors=vectors(column)) for column in columns]


def is_unseen(columns: list[Column]) -> np.ndarray:
    """The rows that cannot be judged: an image is unreadable, or all there is to see is missing."""
    n_rows = len(columns[0].values)
    is_damaged, is_empty = np.zeros(n_rows, bool), np.ones(n_rows, bool)
    for column in columns:
        if column.vectors is None or column.kind == "text":
            is_empty[:] = False
            continue
        is_gap = np.isnan(column.vectors[:, 0])
        is_empty &= is_gap
        if column.kind == "image":
            is_damaged |= is_gap & np.array([source is not None for source in column.values])
    return is_damaged | is_empty


def _of_texts(column: Column, rows: Rows, embedder: Embedder) -> np.ndarray:
    # As they were typed, since case means something to an encoder.
    cells = rows.columns[column.name].tolist()
    texts = [cell[:_LONGEST_TEXT].encode(errors="replace") for cell in cells]
    keys = [content_key(text) if text else None for text in texts]
    return embedder.embed(keys, lambda row: texts[row].decode(), f"Embedding {column.name}")


def _of_images(column: Column, rows: Rows, embedder: Embedder) -> np.ndarray:
    sources = column.values
    keys = [content_key(content) if content else None for content in map(image_bytes, sources)]
    vectors = embedder.embed(keys, lambda row: open_image(sources[row]), f"Embedding {column.name}")
    names = [
        str(source) if isinstance(source, Path) else f"{rows.row_word} {place}"
        for source, place, first in zip(sources, rows.places, vectors[:, 0], strict=True)
        if source is not None and np.isnan(first)
    ]
    if names:
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        warn(
            f"{counted(len(names), 'image')} cannot be read, and so cannot be judged: "
            f"{', '.join(names[:_MOST_NAMED])}{more}.",
            ReviewWarning,
        )
    return vectors
