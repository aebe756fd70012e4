"""Who is in which set, and which trials there are. README.md in the recipe's folder states the protocol."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import zip_longest

PIECES_PER_CHAPTER = 10
MODELS_PER_CHAPTER = 2
ENROLMENT_SIZES = (1, 3, 8)
FOLDS = 3

Trial = tuple[str, str, bool]


@dataclass(frozen=True)
class Chapter:
    """One recording, and the number of whole pieces that are taken from it."""

    subset: str
    speaker: str
    sex: str
    name: str
    files: tuple[str, ...]
    pieces: int

    @property
    def utterances(self) -> list[str]:
        return [f"{self.speaker}-{self.name}-{piece:02d}" for piece in range(self.pieces)]


def deal_speakers(chapters: list[Chapter]) -> tuple[list[Chapter], list[Chapter]]:
    """Deal the speakers in turn to dev and eval, in order of subset, sex and numeric id."""
    order = sorted({(c.subset, c.sex, int(c.speaker)) for c in chapters})
    dev = {number for _, _, number in order[::2]}
    return [c for c in chapters if int(c.speaker) in dev], [c for c in chapters if int(c.speaker) not in dev]


def rotate_speakers(chapters: list[Chapter], fold: int) -> dict[str, list[Chapter]]:
    """The sets of one fold, from 1. Speakers with several chapters are dealt to parts that take the roles in turn."""
    counts = Counter(chapter.speaker for chapter in chapters)
    order = sorted({(c.sex, c.subset, int(c.speaker)) for c in chapters if counts[c.speaker] > 1})
    roles = {fold - 1: "eval", fold % FOLDS: "dev"}
    role = {number: roles.get(place % FOLDS, "train") for place, (_, _, number) in enumerate(order)}
    return {
        name: [c for c in chapters if role.get(int(c.speaker), "train") == name] for name in ("train", "dev", "eval")
    }


def single_utterance_trials(chapters: list[Chapter]) -> list[Trial]:
    """Each chapter's first utterances against all of the same sex from other chapters."""
    trials = []
    for chapter in chapters:
        others = [other for other in chapters if other is not chapter and other.sex == chapter.sex]
        for model in chapter.utterances[:MODELS_PER_CHAPTER]:
            for other in others:
                trials += [(model, test, other.speaker == chapter.speaker) for test in other.utterances]
    return trials


def enrolment_trials(chapters: list[Chapter]) -> tuple[dict[str, list[str]], list[Trial]]:
    """Leave-one-chapter-out models with eight enrolment utterances each, and their trials.

    The first n utterances of a model are its enrolment for size n, so all sizes share the trials.
    """
    by_speaker = defaultdict(list)
    for chapter in chapters:
        by_speaker[chapter.speaker].append(chapter)
    models, trials = {}, []
    for left_out in chapters:
        others = [c.utterances for c in by_speaker[left_out.speaker] if c is not left_out]
        in_turn = [utt for row in zip_longest(*others) for utt in row if utt]
        if len(in_turn) < max(ENROLMENT_SIZES) or not left_out.pieces:
            continue
        model = f"{left_out.speaker}-without-{left_out.name}"
        models[model] = in_turn[: max(ENROLMENT_SIZES)]
        for other in chapters:
            if other is left_out or (other.speaker != left_out.speaker and other.sex == left_out.sex):
                trials += [(model, test, other is left_out) for test in other.utterances]
    return models, trials
