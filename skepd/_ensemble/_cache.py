"""Members' predictions on disk, which count only while they match their checksum."""

import hashlib
import pickle
from collections.abc import Callable
from dataclasses import astuple
from typing import Any

from skepd._ensemble._member import Predictions

Train = Callable[[], list[Predictions]]


def recall_or_train(memory: Any, key: str, train: Train) -> list[Predictions]:
    cached = memory.cache(_under_key, ignore=["train"])
    _repair_index(cached, key, train)
    if (payload := _intact(cached(key, train), key)) is None:
        fresh = train()
        cached.call(key, lambda: fresh)
        return fresh
    return [Predictions(*fields) for fields in pickle.loads(payload)]


def _under_key(key: str, train: Train) -> bytes:
    # Plain tuples, so that a cache holds no class of ours.
    payload = pickle.dumps([astuple(predictions) for predictions in train()])
    return _checksum(key, payload) + payload


def _repair_index(cached: Any, key: str, train: Train) -> None:
    """joblib recomputes a result that it cannot read, but fails on its own copy of our code."""
    try:
        if hasattr(cached, "check_call_in_cache"):
            cached.check_call_in_cache(key, train)
    except ValueError:
        cached.clear(warn=False)


def _intact(entry: Any, key: str) -> bytes | None:
    if not isinstance(entry, bytes):
        return None
    size = hashlib.sha256().digest_size
    return entry[size:] if entry[:size] == _checksum(key, entry[size:]) else None


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()
