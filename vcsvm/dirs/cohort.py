"""The cohort of score normalisation, among the utterances of a data dir."""

from collections.abc import Iterable

from vcsvm.backend.score_norm import choose_cohort
from vcsvm.dirs.data import InputDir


def cohort_among(feats: InputDir, utterances: Iterable[str], size: int) -> list[str]:
    names = list(utterances)
    return [names[n] for n in choose_cohort(names, [feats.person(u) or u for u in names], size)]
