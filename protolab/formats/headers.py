"""Inference of a column's role and unit from its header."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from protolab.formats.numeric import (
    CLOCK_UNITS,
    HERTZ_PER_UNIT,
    PERCENT_UNITS,
    SAMPLE_UNITS,
    SECONDS_PER_UNIT,
    is_numeric,
)

IMPORTED_SUFFIX = " (imported)"  # Marks a passed-through column whose header an export also uses.
PARTIAL_MATCH_RANK = 100
TIME_UNITS = frozenset({*SECONDS_PER_UNIT, *SAMPLE_UNITS, *CLOCK_UNITS})


class Role(Enum):
    START = auto()
    END = auto()
    DURATION = auto()
    OFFSET = auto()  # The end next to an onset column, otherwise the start.
    FILE_OFFSET = auto()
    TIME = auto()  # A time that is not marked as a start or an end.
    LOW_FREQUENCY = auto()
    HIGH_FREQUENCY = auto()
    FILE = auto()
    DIRECTORY = auto()
    LABEL = auto()
    MANUAL_LABEL = auto()
    PREDICTED_LABEL = auto()
    SCORE = auto()
    STATUS = auto()
    CHANNEL = auto()
    MIXED_CHANNELS = auto()
    MODEL = auto()
    ORIGIN = auto()
    ANNOTATOR = auto()
    NOTES = auto()
    SELECTION = auto()
    VIEW = auto()
    UNRELATED = auto()  # Known to mean none of the above, such as a date or an ID.
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Header:
    """A classified header.

    Attributes:
        key: The name in lower case, without spaces and punctuation.
        rank: Precedence among columns of one role, lowest first. `PARTIAL_MATCH_RANK` means that
            only one word of the name matched.
    """

    name: str
    key: str
    role: Role
    unit: str = ""
    rank: int = 0


_START = "start|begin|beginning|beginn|onset|from|anfang|von|debut|inicio|inizio"
_END = "end|ending|stop|finish|until|till|to|ende|bis|fin|fim|einde|slutt?"
_DURATION = "duration|dur|length|len|dauer|duree|duracion|durata"
_TIME = "time|timestamp|timecode|t|zeit|temps|tiempo|position|pos|at"
_FREQUENCY = "f|freq|frequency"
_FILE = "file|filename|fname|path|filepath|wav|wave|audio|recording|rec|datei|fichier|archivo"
_LABEL = "label|annotation|species|class|category|name|taxon|tag"
_PREDICTED = "pred|predicted|prediction|auto|automatic|detected|suggested|guess|guessed|top1?|model"
_MANUAL = "manual|corrected|verified|validated|confirmed|true|actual|human|expert|final|correct"
_SCORE = (
    r"conf|confid\w*|confian\w+|konfidenz|\w*scores?|probs?|proba\w*|\w*likelihood|certainty"
    r"|logits?|posterior|similarity|sigmoid|softmax|activation|wahrscheinlichkeit"
)
_STATUS = (
    r"status|state|verdict|decision|outcome|result|judge?ment|evaluation|assessment|qc|qa"
    r"|(un|in|not)?(verif\w+|valid\w*|confirm\w*|review(ed)?|check(ed)?|correct(ness)?|vetted)"
    r"|accept\w*|approv\w+|reject\w*|exclu[ds]e\w*|includ\w+|discard\w*|ignored?|deleted?|removed?"
    r"|keep|use|usable|ok|good|bad|wrong|error|true|false|tp|fp|(true|false)(pos\w*|alarm)|positive"
    r"|negative|present|presence|absent|(un)?(sure|certain)|doubtful|tentative|skip|drop|omit"
    r"|real|genuine|legit|agreed?|trusted|misidentified|spurious|richtig|korrekt|bestatigt|gepruft"
)
# Who reviewed a row, when or why, as opposed to the verdict
_REVIEW_DETAIL = (
    r"(verif|valid|confirm|accept|approv)\w*(edby|edat|edon|date|ier|ator|notes?|comments?)$"
)
_CHANNEL = "channel|chan|chn|chnl|ch|kanal|canal"

# Patterns that match a whole key, in order of precedence.
_EXACT_PATTERNS = {
    Role.START: [
        f"({_TIME})?({_START})({_TIME})?|(t|x|time)min|min(t|time)|t0|st|started|in(point)?"
    ],
    Role.END: [f"({_TIME})?({_END})({_TIME})?|(t|x|time)max|max(t|time)|et|ended|out(point)?"],
    Role.DURATION: ["duration|deltatime", f"({_DURATION})(time)?"],
    Role.OFFSET: ["(t|time)?offset(time)?"],
    Role.FILE_OFFSET: ["fileoffset|(offset|time|start|position)(in|into|within)(file|recording)"],
    Role.TIME: [f"{_TIME}|seconds?|secs?|ms|milliseconds|minutes?|when|elapsed(time)?|t[12]"],
    Role.LOW_FREQUENCY: [
        f"(low|lower|lowest|lo|min|minimum|bottom)({_FREQUENCY})|({_FREQUENCY})(low|lo|min)|low"
    ],
    Role.HIGH_FREQUENCY: [
        f"(high|higher|highest|upper|hi|max|maximum|top)({_FREQUENCY})"
        f"|({_FREQUENCY})(high|hi|max)|high"
    ],
    Role.FILE: [
        "(begin|file|audio|full|notated)?path",
        "(begin|in|input|audio|sound|wav|wave)?(file|datei)s?(name|path)?|fname|fichier|archivo",
        "(audio|recording|rec|wav|clip|media|file)(file)?(name|id|path|url|stem)?|input|aufnahme",
    ],
    Role.DIRECTORY: ["indir", "(sub|file|audio)?(folder|dir|directory)(name|path)?"],
    Role.MANUAL_LABEL: [f"({_MANUAL})({_LABEL}|id)|({_LABEL})({_MANUAL})|correction|groundtruth"],
    Role.PREDICTED_LABEL: [
        f"({_PREDICTED}|birdnet)({_LABEL}|id|match)|({_LABEL})({_PREDICTED})",
        "predictions?|pred|guess|suggestion",
    ],
    Role.LABEL: [
        *("annotations?", "labels?", "commonname", "species", "class", "category", "calltype"),
        *("tags?", "(species|class|label|event|sound)(name|label|type|class)", "scientificname"),
        "speciescode|taxon|art|espece|especie",
    ],
    Role.SCORE: [
        *("confidence", "class(prob|probability|score|confidence)", "score", "probability"),
        f"{_SCORE}|p|matchratio|accuracy",
        "top1dist",
    ],
    Role.STATUS: [
        f"(?!{_REVIEW_DETAIL})(is|was)?({_STATUS}|predicted|auto|automatic|manual)"
        "|(review|label|annotation|detection|id|qc|qa)(status|state|result|verdict|decision)"
        "|statut|estado"
    ],
    Role.CHANNEL: [f"(audio|mic|input)?({_CHANNEL})(number|num|no|nr|id|index|idx)?|lr"],
    Role.MIXED_CHANNELS: ["mixedchannels"],
    Role.MODEL: ["(model|detector|classifier|algorithm)(name|version|id)?"],
    Role.ORIGIN: ["origin|provenance|(label|annotation|detection|id)?(source|method)"],
    Role.ANNOTATOR: [
        "annotator|observer|labell?er|analyst|author|(annotated|labell?ed|created|identified)by"
    ],
    Role.NOTES: ["notes?", "comments?", "remarks?"],
    Role.SELECTION: ["selection"],
    Role.VIEW: ["view"],
    Role.UNRELATED: [
        "|index|unnamed0|row|no|nr|number|n|channels|end(file|path)|leadtime"
        "|fold|split|target|take|year|month|day|week|age"
    ],
}
# Patterns that match one word of a longer name, in order of precedence.
_WORD_PATTERNS = (
    (Role.UNRELATED, "threshold|cutoff|count"),
    (Role.SCORE, _SCORE),
    (Role.CHANNEL, f"{_CHANNEL}|mic|microphone|track|side"),
    (Role.UNRELATED, "date|created|updated|by|reviewer|verifier|validator|num|rate|dc"),
    (Role.UNRELATED, "lat|latitude|lon|longitude|freq|frequency|hz|khz|db|zone|timezone"),
    (Role.START, f"({_START})(time)?"),
    (Role.END, f"({_END})(time)?"),
    (Role.UNRELATED, "utc|gmt"),
    (Role.OFFSET, "offset"),
    (Role.DURATION, _DURATION),
    (Role.TIME, f"{_TIME}|seconds?|secs?|ms|cent(er|re)|mid(dle|point)?|frames?|span|interval"),
    (Role.STATUS, _STATUS),
    (Role.FILE, _FILE),
    (Role.PREDICTED_LABEL, _PREDICTED),
)
_TIME_ROLES = (Role.START, Role.END, Role.DURATION, Role.OFFSET, Role.FILE_OFFSET, Role.TIME)
_UNITS_BY_ROLE: dict[Role, frozenset[str]] = {
    **dict.fromkeys(_TIME_ROLES, TIME_UNITS),
    **dict.fromkeys((Role.LOW_FREQUENCY, Role.HIGH_FREQUENCY), frozenset(HERTZ_PER_UNIT)),
    Role.SCORE: PERCENT_UNITS,
}
_UNITS = sorted(frozenset[str]().union(*_UNITS_BY_ROLE.values()), key=len, reverse=True)
_UNSUPPORTED_UNIT = re.compile(
    r"frames?|index|idx|ind|bins?|beats?|bars?|ticks?|pixels?|px|hour|clock|ns|cs|percent|samples?"
)
_BRACKETED = re.compile(r"[(\[]([^)\]]*)[)\]]")
_MAX_WORD_COUNT = 6


@lru_cache(maxsize=1024)
def classify_header(name: str) -> Header:
    """Classify a header. "Begin Time (s)", "begin_time" and "BEGINTIME" are equivalent."""
    words = _split_words(name)
    key = "".join(words)
    if name.endswith(IMPORTED_SUFFIX):
        return Header(name.removesuffix(IMPORTED_SUFFIX), key, Role.UNRELATED)
    bracketed = "".join(_split_words(" ".join(_BRACKETED.findall(name))))
    stem = "".join(_split_words(_BRACKETED.sub(" ", name)))
    readings = [(stem, bracketed)] if bracketed in _UNITS else [(key, "")]
    for unit in filter(key.endswith, _UNITS):
        base = key.removesuffix(unit)
        readings += [(base, unit), (base.removesuffix("in"), unit)]
    for base, unit in readings:
        match = _match_key(base)
        if match and (not unit or unit in _UNITS_BY_ROLE.get(match[0], ())):
            return Header(name, key, match[0], unit, match[1])
    if stem and bracketed and (match := _match_key(stem)):
        return Header(name, key, match[0], bracketed, match[1])
    if len(words) <= _MAX_WORD_COUNT:
        for role, pattern in _WORD_PATTERNS:
            if any(re.fullmatch(pattern, word) for word in words):
                return Header(name, key, role, bracketed or _find_unit(words), PARTIAL_MATCH_RANK)
    role = Role.UNRELATED if words[-1:] == ["id"] and len(words) == 1 else Role.UNKNOWN
    return Header(name, key, role, bracketed or (words[-1] if words[-1] in _UNITS else ""))


def score_header_row(names: list[str]) -> int:
    """Return how strongly `names` resemble the header of a label table, or 0 if they do not."""
    if any(is_numeric(name) for name in names[:2]):
        return 0
    headers = [classify_header(name) for name in names]
    roles = {header.role for header in headers} - {Role.UNKNOWN, Role.UNRELATED}
    exact_roles = {h.role for h in headers if h.rank < PARTIAL_MATCH_RANK} & roles
    has_times = len(roles.intersection(_TIME_ROLES)) >= 2
    if has_times or exact_roles & {Role.LABEL, Role.MANUAL_LABEL, Role.PREDICTED_LABEL}:
        return len(roles) + len(exact_roles)
    return int(Role.FILE in exact_roles)


def is_time_role(role: Role) -> bool:
    return role in _TIME_ROLES


def _split_words(name: str) -> list[str]:
    decomposed = unicodedata.normalize("NFKD", name).replace("%", " percent ")
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])(?<!k(?=Hz))", " ", unaccented)
    return re.findall(r"[^\W_]+", spaced.casefold())


def _match_key(key: str) -> tuple[Role, int] | None:
    for role, patterns in _EXACT_PATTERNS.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, key):
                return role, rank
    return None


def _find_unit(words: list[str]) -> str:
    """Return the unit among `words`. That of "sample start" is unknown."""
    if words[-1] in _UNITS:
        return words[-1]
    if unsupported := next(filter(_UNSUPPORTED_UNIT.fullmatch, words), None):
        return f"{unsupported}?"
    return next((word for word in words if word in _UNITS), "")
