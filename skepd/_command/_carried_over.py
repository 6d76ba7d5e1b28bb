"""The options that hold for a folder's later runs too.

A forgotten one would hand its columns to the model, and show the ignored ones to the reviewer.
"""

import argparse
from collections.abc import Mapping
from typing import Any

from skepd._command._console import listed
from skepd._command._loading import Source
from skepd._tables import find_column

_ROLES = ("groups", "annotator")


class CarriedOver:
    """An empty name on the command line drops what the folder remembers of that option."""

    def __init__(self, options: argparse.Namespace, earlier: Mapping[str, Any]) -> None:
        given = {role: getattr(options, role) for role in _ROLES}
        self.given_roles = {role: name for role, name in given.items() if name}
        self.earlier_roles = {role: earlier.get(role) for role in given if given[role] is None}
        self._given_ignore = [name for name in options.ignore if name]
        self._earlier_ignore = [] if "" in options.ignore else earlier.get("ignore", [])

    @property
    def options(self) -> dict[str, Any]:
        """For the folder to remember."""
        ignore = list(dict.fromkeys([*self._earlier_ignore, *self._given_ignore]))
        return self.earlier_roles | self.given_roles | {"ignore": ignore}

    def ignored(self, source: Source) -> tuple[list[str], list[str]]:
        """The columns to ignore, and what to say of the options that were not given this time."""
        given = _columns(self._given_ignore, source, may_be_gone=False)
        earlier = _columns(self._earlier_ignore, source, may_be_gone=True)
        earlier = [name for name in dict.fromkeys(earlier) if name not in given]
        roles = [role for role, name in self.earlier_roles.items() if name and role in source.names]
        said = [f"--{role} {source.names[role]}" for role in roles]
        said += [f"--ignore {listed(earlier, 8)}"] * bool(earlier)
        advice = 'To do without one, give it an empty name, as in --groups "".'
        notes = [f"As before in this folder: {'; '.join(said)}. {advice}"] * bool(said)
        return given + earlier, notes


def _columns(names: list[str], source: Source, may_be_gone: bool) -> list[str]:
    """``a,b`` means two columns, unless one has that name. A record means all its fields."""
    found, table = [], source.lines
    for given in names:
        for name in [given] if given in table else filter(None, map(str.strip, given.split(","))):
            fields = [each for each in table if each.startswith(f"{name}.") and name not in table]
            try:
                found += fields or [find_column(table, name, source.path)]
            except ValueError:
                if not may_be_gone:
                    raise
    return found
