"""What a single cell of a trial list or a score file can be: a number, a label, or the heading of a column."""

import re

SPOOF = "spoof"  # ASVspoof's third class. It marks a column of labels, but is refused.
SPELT_LABELS = {"target": 1, "tgt": 1, "nontarget": 0, "non-target": 0, "imp": 0, "impostor": 0, SPOOF: -1}
LABELS = SPELT_LABELS | {"true": 1, "false": 0, "1": 1, "0": 0, "+1": 1, "-1": 0}
_HEADINGS = {
    "model": ("model", "modelid", "model_id", "enrol", "enroll", "enrolment", "enrollment", "enrol_id", "enroll_id"),
    "test": ("test", "segment", "segmentid", "segment_id", "test_id"),
    "label": ("target", "label", "targettype", "key", "is_target"),
    "score": ("score", "llr"),
}
ROLE_OF_HEADING = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
# A decimal comma is refused, but still marks its column as the score's.
_NUMBER = re.compile(r"[+-]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_FLOAT_LABEL = re.compile(r"([+-]?1|0)\.0*(e\+00)?")  # As pandas and numpy.savetxt write a column of floats.


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


def plain_label(word: str) -> str:
    """Spell a word as LABELS would: in lower case, and 1.0 as 1."""
    match = _FLOAT_LABEL.fullmatch(word)
    return match[1] if match else word.lower()


def is_value(word: str) -> bool:
    """Whether it could be a score or a label."""
    return is_number(word) or word.lower() in LABELS


def is_header(words: list[str]) -> bool:
    roles = {ROLE_OF_HEADING.get(word.lower()) for word in words} - {None}
    if not roles or any(map(is_number, words)):
        return False
    return roles >= {"model", "test"} or "score" in roles or not any(word.lower() in LABELS for word in words)
