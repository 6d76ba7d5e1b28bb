"""Users' names for classes, columns and people, set in our sentences."""

import unicodedata
from collections.abc import Sequence

_RIGHT_TO_LEFT = {"R", "AL", "AN", "RLE", "RLO", "RLI"}


def isolated(name: str) -> str:
    """A right-to-left name would otherwise change places with its neighbours."""
    is_mixed = any(unicodedata.bidirectional(letter) in _RIGHT_TO_LEFT for letter in name)
    return f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}" if is_mixed else name


def quoted(name: str) -> str:
    return f"“{isolated(name)}”"


def listed(names: Sequence[str], most: int) -> str:
    parts = [quoted(name) for name in names[:most]]
    parts += [f"{len(names) - most:,} more"] * (len(names) > most)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
