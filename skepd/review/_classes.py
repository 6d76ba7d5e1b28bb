"""From what a reviewer typed to the class that they meant."""

import difflib
from collections.abc import Iterable
from numbers import Real
from typing import Any

from skepd._tables import loose_spelling
from skepd.review._format import NOT_SURE, as_text
from skepd.review._rewrites import as_number, may_be_rewritten


def is_answer(cell: str) -> bool:
    return loose_spelling(cell) not in ("", NOT_SURE)


def with_new_classes(classes: list[Any], new_classes: Iterable[Any] | str) -> list[Any]:
    """A new class takes the type of the others, as ``verified`` needs."""
    classes = list(classes)
    is_numeric = all(isinstance(name, Real) for name in classes)
    for name in [new_classes] if isinstance(new_classes, str | Real) else new_classes:
        text = as_text(name).strip()
        if _squeezed(text) in {_squeezed(as_text(known)) for known in classes}:
            continue
        number = as_number(text)
        if not is_answer(text) or (is_numeric and (number is None or not number.is_integer())):
            kind = "a whole number, like the others" if is_numeric else "a name"
            raise ValueError(f"A new class must be {kind}; got {name!r}.")
        classes.append(int(number or 0) if is_numeric else text)
    return classes


def class_meant(cell: str, classes: list[Any], is_rewritten: bool, how_to_declare: str) -> Any:
    """``is_rewritten`` says that a spreadsheet has been seen to change this sheet's labels."""
    texts = [as_text(name) for name in classes]
    exact = [at for at, text in enumerate(texts) if text == cell]
    alike = [at for at, text in enumerate(texts) if _squeezed(text) == _squeezed(cell)]
    rewritten = [at for at, text in enumerate(texts) if may_be_rewritten(text, cell)]
    found = exact or alike or rewritten
    if is_rewritten and rewritten:
        found = sorted({*found, *rewritten})
    if len(found) == 1:
        return classes[found[0]]
    if found:
        raise ValueError(
            f"{cell!r} may be any of the classes {[texts[at] for at in found]}. Type it exactly, "
            "in an .xlsx sheet, whose answers a spreadsheet does not rewrite."
        )
    if "\ufffd" in cell:
        raise ValueError(f"{cell!r} has lost a letter. Save the sheet as .xlsx or 'CSV UTF-8'.")
    spellings = {loose_spelling(text): text for text in texts}
    nearest = difflib.get_close_matches(loose_spelling(cell), spellings, n=1, cutoff=0)[0]
    raise ValueError(
        f"{cell!r} is not a class. The nearest is {spellings[nearest]!r}. Correct it, or declare "
        f"a new class with {how_to_declare}."
    )


def _squeezed(text: str) -> str:
    return loose_spelling(text).replace(" ", "")
