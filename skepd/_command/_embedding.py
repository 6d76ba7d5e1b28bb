"""Embeddings of texts and images, each computed once and kept in the audit folder.

``cache/<medium>-<model's version>-<digest>.npy`` holds records of a content's digest and its
embedding. Any of these files may be deleted.
"""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from skepd._command._encoders import Encode, load_encoder
from skepd._command._pretrained import Pretrained
from skepd.review._files import replacing

CACHE = "cache"
_BATCH = 32
_SECONDS_BETWEEN_SAVES = 10


class Embedder:
    def __init__(self, model: Pretrained, folder: Path, writes: bool = True) -> None:
        self.model, self._cache, self._writes = model, folder / CACHE, writes
        self._prefix = f"{model.medium}-{model.version}-"

    @cached_property
    def _encode(self) -> Encode:
        return load_encoder(self.model)

    def check(self) -> None:
        """Loads the model now, unless the cache shows that it works."""
        if not self._files():
            _ = self._encode

    def embed(
        self, keys: Sequence[bytes | None], read: Callable[[int], Any], title: str
    ) -> np.ndarray:
        """A row for each key. It is NaN where that is None, or where ``read(row)`` gives None."""
        rows = {key: row for row, key in enumerate(keys) if key is not None}
        known = self._cached(rows)
        missing = [(key, row) for key, row in rows.items() if key not in known]
        fresh: dict[bytes, np.ndarray] = {}
        saved_at = time.monotonic()
        try:
            for batch in self._batches(missing, read, title):
                fresh |= batch
                known |= batch
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    self._save(fresh)
                    fresh, saved_at = {}, time.monotonic()
        finally:
            self._save(fresh)
        gap = np.full(len(next(iter(known.values()), [0])), np.nan, np.float32)
        return np.array([gap if key is None else known.get(key, gap) for key in keys])

    def _batches(
        self, missing: list[tuple[bytes, int]], read: Callable[[int], Any], title: str
    ) -> Iterator[dict[bytes, np.ndarray]]:
        def readable(batch: list[tuple[bytes, int]], keys: list[bytes]) -> Iterator[Any]:
            for key, row in batch:
                if (item := read(row)) is not None:
                    keys.append(key)
                    yield item

        if self.model.medium == "text":  # a batch is padded to its longest text
            missing.sort(key=lambda each: len(read(each[1])))
        with tqdm(desc=title, total=len(missing), mininterval=1, disable=not missing) as bar:
            for start in range(0, len(missing), _BATCH):
                batch, keys = missing[start : start + _BATCH], list[bytes]()
                items = readable(batch, keys)
                # An unreadable file is missing in every round, and is no reason to load the model.
                if (first := next(items, None)) is not None:
                    vectors = self._encode(chain([first], items))
                    yield dict(zip(keys, vectors, strict=True))
                bar.update(len(batch))

    def _files(self) -> list[Path]:
        return sorted(self._cache.glob(f"{self._prefix}*.npy"))

    def _cached(self, wanted: dict[bytes, int]) -> dict[bytes, np.ndarray]:
        known: dict[bytes, np.ndarray] = {}
        for file in self._files():
            with suppress(ValueError, EOFError):  # what a damaged file held is computed again
                records = np.load(file)
                records = records[[key in wanted for key in records["key"].tolist()]]
                known.update(zip(records["key"].tolist(), records["vector"], strict=True))
        return known

    def _save(self, vectors: dict[bytes, np.ndarray]) -> None:
        if vectors and self._writes:
            shape = next(iter(vectors.values())).shape
            records = np.array(list(vectors.items()), [("key", "S32"), ("vector", "<f4", shape)])
            name = f"{self._prefix}{content_key(b''.join(vectors)).decode()}.npy"
            with replacing(self._cache / name) as draft:
                np.save(draft, records)


def content_key(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:32].encode()
