"""Cutting text in any script into words. A change needs a new format of the saved model."""

import re
import unicodedata
from functools import cache
from itertools import pairwise

_LONGEST_TEXT = 10_000
_STEM = 5
# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul, in which spaces do not set words apart.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_ASCII_WORD = re.compile(r"\w+", re.ASCII)


@cache
def _pattern() -> re.Pattern[str]:
    # \w lacks the vowel signs of Indic scripts, and would cut their words into letters.
    marks = "".join(c for c in map(chr, range(0x300, 0xE00)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{marks}])+|[{_EMOJI}])")


def words(text: str) -> list[str]:
    """Where a script has no spaces, its characters and their pairs stand in for words."""
    if text.isascii():  # the same words, in a third of the time
        return _ASCII_WORD.findall(text, 0, _LONGEST_TEXT)
    found = []
    for run, word in _pattern().findall(text[:_LONGEST_TEXT]):
        if word:
            found.append(word)
        else:
            found += [*run, *map(str.__add__, run, run[1:])]
    return found


def terms(text: str, with_pairs: bool) -> list[str]:
    """The words, and the starts of the long ones, which their inflected forms share."""
    found = words(text)
    stems = [word[:_STEM] for word in found if len(word) > _STEM]
    # The first word is paired with the text's start, since it often says what kind of text it is.
    pairs = map(" ".join, pairwise(["", *found])) if with_pairs else ()
    return [*found, *stems, *pairs]
