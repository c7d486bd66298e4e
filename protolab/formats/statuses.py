"""Interpretation of the cells that say whether a person confirmed or rejected a row."""

import re
from collections.abc import Iterable
from functools import lru_cache

from protolab.common.errors import LabelError
from protolab.formats.headers import Header
from protolab.formats.label import LabelStatus, is_missing_value

_STATUS_WORDS = {
    LabelStatus.CONFIRMED: "confirmed|verified|validated|valid|accepted|accept|approved|correct"
    "|truepositive|tp|manual|human|reviewed|checked|certain|sure|definite|present|positive|keep"
    "|ok|okay|good|pass|passed",
    LabelStatus.BULK_ACCEPTED: "bulkaccepted|autoaccepted|acceptedinbulk",
    LabelStatus.PREDICTED: "predicted|prediction|suggested|suggestion|detected|auto|automatic"
    "|guess|candidate|pending|draft|new|todo|unknown|maybe|possible|probable|likely|doubtful"
    "|tentative|unclear|(needs|to|for|in|pending)(review|check)"
    "|(un|not|notyet)(verified|confirmed|reviewed|checked|validated|sure|certain)",
    LabelStatus.REJECTED: "rejected|reject|incorrect|wrong|invalid|false(positive|alarm)|fp"
    "|(wrong|incorrect)(species|id|label|class)|misidentified"
    "|absent|negative|excluded?|discard(ed)?|deleted?|removed?|ignored?|bad|fail|failed",
}
_TRUE = re.compile(r"y|yes|t|true|1([.,]0+)?|x|[✓✔☑✅]\ufe0f?|ja|oui|s[ií]|wahr|vrai")
_FALSE = re.compile(r"n|no|f|false|0([.,]0+)?|-1|[✗✘❌]|nein|non|falsch|faux")
_UNVERIFIED_HEADER = re.compile(
    r"(un|not|needs|to)(verif|confirm|review|check|validated|sure|certain)|doubt|tentative"
    r"|predict|^(is)?auto"
)
_REJECTED_HEADER = re.compile(
    r"reject|exclu|discard|ignore|delete|remove|wrong|error|bad|(?<!true)false|^(is)?fp$"
    r"|(in|not)(correct|valid)|absent|negative|skip|drop|omit|misidentified|spurious"
)
# Under these headers "no" means that nobody has listened yet, not that the label is wrong.
_REVIEW_HEADER = re.compile(r"verif|validated|confirm|review|check|vetted|sure|certain|manual")
_MODEL_NAME = re.compile(
    r"\b(auto(mat(ic|ed))?|model|machine|detector|classifier|algorithm|predict\w*|ai|ml|cnn"
    r"|birdnet|perch|batdetect2?|kaleidoscope|yamnet)(\b|[_\d])",
    re.IGNORECASE,
)
# Words that are as likely to describe recording quality or behaviour as a verdict.
_WEAK_STATUS_WORD = re.compile(
    r"ok|okay|good|bad|new|unknown|present|absent|positive|negative|human|manual|auto\w*|pass",
    re.IGNORECASE,
)
_PRECEDENCE = (
    LabelStatus.REJECTED,
    LabelStatus.PREDICTED,
    LabelStatus.BULK_ACCEPTED,
    LabelStatus.CONFIRMED,
)


@lru_cache(maxsize=1024)
def parse_status_word(text: str) -> LabelStatus | None:
    """Return the status that a word such as "false positive" states without any context."""
    key = re.sub(r"[\W_]+", "", text.casefold())
    return next((s for s, pattern in _STATUS_WORDS.items() if re.fullmatch(pattern, key)), None)


def parse_doubt(text: str) -> LabelStatus | None:
    """Return the status in free text whose first clause rejects or doubts a label."""
    text = re.split(r"[,;:(]| [-–] ", text, maxsplit=1)[0].strip()
    status = None if _WEAK_STATUS_WORD.fullmatch(text) else parse_status_word(text)
    return None if status is LabelStatus.CONFIRMED else status


@lru_cache(maxsize=1024)
def parse_boolean(text: str) -> bool | None:
    if _TRUE.fullmatch(text.casefold()):
        return True
    return False if _FALSE.fullmatch(text.casefold()) else None


@lru_cache(maxsize=1024)
def is_model_name(text: str) -> bool:
    """Return whether an annotator or origin cell names software rather than a person."""
    return _MODEL_NAME.search(text) is not None and not re.match(r"Ai\b", text)


@lru_cache(maxsize=1024)
def parse_status(header: Header, text: str) -> LabelStatus | None:
    """Return the status that a cell of a status column states, or `None` if it states none.

    Raises:
        LabelError: `text` is neither a known status nor a boolean.
    """
    value = parse_boolean(text)
    is_missing = value is None and is_missing_value(text)
    for pattern, status in (
        (_UNVERIFIED_HEADER, LabelStatus.PREDICTED),
        (_REJECTED_HEADER, LabelStatus.REJECTED),
    ):
        if pattern.search(header.key):
            if value is not None or is_missing:
                return status if value else None
            if parse_status_word(text) in (LabelStatus.REJECTED, LabelStatus.PREDICTED):
                return parse_status_word(text)
            raise LabelError(f"“{header.name}” must be yes or no, got “{text[:40]}”")
    if is_missing:
        return LabelStatus.PREDICTED
    if value is not None:
        if value:
            return LabelStatus.CONFIRMED
        return LabelStatus.PREDICTED if _REVIEW_HEADER.search(header.key) else LabelStatus.REJECTED
    if stated := parse_status_word(text):
        return stated
    raise LabelError(
        f"“{header.name}” must be confirmed, predicted, rejected, yes or no, got “{text[:40]}”; "
        "rename the column if it does not say whether the label is correct"
    )


def combine_statuses(statuses: Iterable[LabelStatus | None]) -> LabelStatus | None:
    """Return the least trusting of `statuses`."""
    return min(filter(None, statuses), key=_PRECEDENCE.index, default=None)
