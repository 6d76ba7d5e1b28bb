"""What labs call the sleep stages and the respiratory events."""

import re
import unicodedata
from functools import lru_cache

STAGES = ["W", "N1", "N2", "N3", "REM"]
UNSCORED = "?"
APNEAS = ["obstructive_apnea", "central_apnea", "mixed_apnea", "unclassified_apnea"]
AHI_KINDS = [*APNEAS, "hypopnea"]
UNSURE = "unsure"

# Matched against the text's letters and digits alone.
_STAGE_NAMES = {
    "W": r"w|wk|wake|awake|wakestate|wakefulness|wach|s?0",
    "N1": r"(n|s|nrem|nonrem)?1|nonrapideyemovementsleepn1",
    "N2": r"(n|s|nrem|nonrem)?2|nonrapideyemovementsleepn2",
    "N3": r"(n|s|nrem|nonrem)?(3|4|34)|nonrapideyemovementsleepn[34]|sws",
    "REM": r"r|rem|5|rapideyemovement",
    "sleep": r"n|nr|nrem|nonrem|light|deep|asleep|sleep",
    UNSCORED: r"\?|6|9|mt?|movementtime|nostage|unscored(epoch)?|artifactepoch",
}
_STAGE_PATTERNS = {
    stage: re.compile(rf"(sleep)?(stage)?({names})(sleep)?(stage)?")
    for stage, names in _STAGE_NAMES.items()
}
_ONTOLOGY = re.compile(r"^(sro|sdo):")
# A stage, then the codes of that epoch's events, as in "2 OA L".
_EPOCH_NOTE = re.compile(r"([W1-4R]|MT?)((?: (?:H|HA|OA|X|CA|CAA|L|LA|A|MT))+)")
_CODES = {
    **dict.fromkeys(["OA", "X"], "obstructive_apnea"),
    **dict.fromkeys(["CA", "CAA"], "central_apnea"),
    **dict.fromkeys(["H", "HA"], "hypopnea"),
}
_NO_BREATHING_EVENT = (
    r"arousal|rera|desat|art[ie]fa[ck]t|limb|leg|plm|\blm\b|movement|snor|position|supine|prone"
    r"|light|cardia|note|recording|analysis|normal|periodic|cheyne|csr|paradox|flow limit|spindle"
    r"|leak|capn|\bno[nt]?\b"
)
# The first word decides: a "hypopnea with arousal" is one, an "arousal from hypopnea" is not.
_EVENT_WORD = re.compile(
    rf"(?P<other>{_NO_BREATHING_EVENT})|(?P<hypopnea>h?[iy]popn)|(?P<apnea>apn)|(?P<unsure>unsure)"
)
_BREATHING_WORD = re.compile(r"[iy]popn|(?<!c)apn")
_NOT_THE_EVENT_ITSELF = re.compile(r"arousal|\bno[nt]?\b\W*(an? )?(h?[iy]popn|apn)")
_IN_DOUBT = re.compile(r"\?|possibl|suspect|delet|reject|exclu|free")
_APNEA_TYPES = {"obstr": APNEAS[0], "entra": APNEAS[1], "mix": APNEAS[2], "misch": APNEAS[2]}


def _simple(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower().strip()


@lru_cache(maxsize=4096)
def stage_of(label: object) -> str | None:
    """One of STAGES, "sleep" where no stage is given, UNSCORED, or None for any other text."""
    text = str(label).strip().removesuffix(".0")  # a column of codes with gaps holds floats
    if note := _EPOCH_NOTE.fullmatch(text):
        text = note[1]
    letters = re.sub(r"[^a-z0-9?]", "", _ONTOLOGY.sub("", _simple(text).partition("|")[0]))
    if text.startswith("-") and letters.isdigit():
        return UNSCORED
    return next((name for name, words in _STAGE_PATTERNS.items() if words.fullmatch(letters)), None)


@lru_cache(maxsize=4096)
def event_kinds(label: object) -> tuple[str, ...] | None:
    """The respiratory events that a text names, of AHI_KINDS and UNSURE. None: unknown text."""
    text = str(label).strip()
    if note := _EPOCH_NOTE.fullmatch(text):
        return tuple(_CODES[code] for code in note[2].split() if code in _CODES)
    if text in ("OA", "CA"):
        return (_CODES[text],)
    simple = _simple(text)
    word = _EVENT_WORD.search(simple)
    if word is None:
        return () if stage_of(text) else None
    if _BREATHING_WORD.search(simple):
        # Only the user knows whether a "supine apnea" or a "possible hypopnea" counts.
        is_qualified = word["other"] and not _NOT_THE_EVENT_ITSELF.match(simple, word.start())
        if is_qualified or _IN_DOUBT.search(simple):
            return None
    if word["apnea"]:
        return (next((kind for part, kind in _APNEA_TYPES.items() if part in simple), APNEAS[3]),)
    return () if word["other"] else (str(word.lastgroup),)


def is_apnea_or_hypopnea(label: object) -> bool:
    return any(kind in AHI_KINDS for kind in event_kinds(label) or ())


def is_asleep(stage: str | None) -> bool:
    return stage not in (None, "W", UNSCORED)
