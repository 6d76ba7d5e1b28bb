"""The options that hold for a folder's later runs too.

A forgotten one would hand its columns to the model, and show the ignored ones to the reviewer.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from skepd._command._console import listed, warn
from skepd._command._loading import Source
from skepd._tables import find_column, loose_spelling

_ROLES = ("id", "groups", "annotator")


class EarlierRun(NamedTuple):
    """What a folder's last run hands on."""

    options: Mapping[str, Any] = {}
    task: str | None = None
    has_other_label: bool = False


NO_RUN = EarlierRun()


class CarriedOver:
    """An empty name on the command line drops what the folder remembers of that option."""

    def __init__(self, options: argparse.Namespace, run: EarlierRun) -> None:
        earlier, given = run.options, {role: getattr(options, role) for role in _ROLES}
        self.given_roles = {role: name for role, name in given.items() if name}
        self._left_out = {
            role: name for role in _ROLES if given[role] is None and (name := earlier.get(role))
        }
        # A column that was the id may now be the groups, and is then no longer the id.
        moved = {
            (other, loose_spelling(name))
            for role, name in self.given_roles.items()
            for other in _ROLES
            if name != earlier.get(role) and "id" in (role, other)
        }
        moved |= {(role, loose_spelling(options.label or "")) for role in _ROLES}
        self.earlier_roles = {
            role: name
            for role, name in self._left_out.items()
            if (role, loose_spelling(name)) not in moved
        }
        self._given_ignore = [name for name in options.ignore if name]
        self._earlier_ignore = [] if "" in options.ignore else earlier.get("ignore", [])
        self._earlier_columns = earlier.get("columns", [])
        # With fewer columns in common, these are other data.
        self._n_alike = max(2, len(self._earlier_columns) / 2 * run.has_other_label)

    def to_remember(self, source: Source) -> dict[str, Any]:
        ignore = list(dict.fromkeys([*self._earlier_ignore, *self._given_ignore]))
        roles = self.earlier_roles | self.given_roles
        return roles | {"ignore": ignore, "columns": list(source.lines)}

    def ignored(self, source: Source) -> tuple[list[str], list[str]]:
        """The columns to ignore, and what to say of the options that were not given this time."""
        given = _columns(self._given_ignore, list(source.lines), source.path)
        earlier = _columns(self._earlier_ignore, list(source.lines))
        roles = [role for role in self.earlier_roles if role in source.names]
        for role in roles:
            if (name := source.names[role]) in set(given) - set(earlier):
                raise ValueError(
                    f"The reviewer sees {name!r}, the --{role} of earlier runs, and the model does "
                    f'not. To hide it, add --{role} "". To keep it, leave it out of --ignore.'
                )
        earlier = [name for name in dict.fromkeys(earlier) if name not in given]
        self._check_missing(source, given + earlier)
        said = [f"--{role} {source.names[role]}" for role in roles]
        said += [f"--ignore {listed(earlier, 8)}"] * bool(earlier)
        advice = 'To do without one, give it an empty name, as in --groups "".'
        notes = [f"As before in this folder: {'; '.join(said)}. {advice}"] * bool(said)
        return given + earlier, notes

    def _check_missing(self, source: Source, ignored: list[str]) -> None:
        """A remembered column may be deleted, but if another has come, that may be the same."""
        then, now = (set(map(loose_spelling, x)) for x in (self._earlier_columns, source.lines))
        if len(then & now) < self._n_alike:
            return
        new = [name for name in source.lines if loose_spelling(name) not in then]
        free = [name for name in new if name not in {*ignored, *source.names.values()}]

        def refusal(option: str, gone: list[str], advice: str) -> ValueError:
            return ValueError(
                f"This folder's last run had --{option} {','.join(gone)}, but {source.path} has no "
                f"such column, and has gained {listed(free)}. If that is only a new name, give it "
                f"to --{option}. If not, pass {advice}."
            )

        for role, name in self._left_out.items():
            if role not in source.names and loose_spelling(name) in then:
                if free and loose_spelling(name) not in now:
                    raise refusal(role, [name], f'--{role} ""')
                warn(f"This folder's last run had --{role} {name}, and this one has no --{role}.")
        hidden = dict.fromkeys(_columns(self._earlier_ignore, self._earlier_columns))
        gone = [name for name in hidden if loose_spelling(name) not in now]
        if free and len(gone) > len(set(new) & set(ignored)):
            anew = " ".join(f'"{name}"' for name in ["", *ignored])
            raise refusal("ignore", gone, f"--ignore {anew}")


def _columns(names: list[str], known: Sequence[str], file: Path | None = None) -> list[str]:
    """``a,b`` means two columns, unless one has that name. A record means all its fields.

    A name that is not ``known`` is refused if they are those of a ``file``, and else passed over.
    """
    found = []
    for given in names:
        for name in [given] if given in known else filter(None, map(str.strip, given.split(","))):
            fields = [each for each in known if each.startswith(f"{name}.") and name not in known]
            if fields or file or loose_spelling(name) in map(loose_spelling, known):
                found += fields or [find_column(known, name, file or "The file")]
    return found
