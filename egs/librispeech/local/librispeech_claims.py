"""The papers' claims, each as a difference in EER that should be below zero."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from librispeech_evidence import Evidence, MissingError

from vcsvm.evaluation.bootstrap import Estimate, over

COMPETITIVE = 1.2  # "Competitive" is our reading: an EER below this many times the other's.
MARGIN = 0.1  # As a share of the EER. Another seed of the UBM moves an EER by up to that much.
SMALL = "(small)"  # Marks a difference that is smaller than another seed can make.
WEIGHTED, EQUAL = "vcsvm-weighted", "vcsvm-equal"

Sides = tuple[list[Estimate], list[Estimate]]


class Claim(NamedTuple):
    text: str
    source: str
    measure: str
    sides: Callable[[Evidence], Sides]  # The EERs on each side of the difference,
    statistic: Callable[..., np.ndarray] = np.mean  # and what is taken of them.


class Verdict(NamedTuple):
    first: float
    second: float
    low: float
    high: float
    margin: float

    @property
    def word(self) -> str:
        is_within_margin = max(-self.low, self.high) <= self.margin
        if self.high < 0 or self.low > 0:
            word = "holds" if self.high < 0 else "fails"
            return f"{word} {SMALL}" if is_within_margin else word
        return "no difference" if is_within_margin else "undecided"

    @property
    def shortfall(self) -> float:
        """How many times the speakers would decide it, if the difference stayed and its interval shrank as 1 / √n."""
        difference = self.first - self.second
        below, above = difference - self.low, self.high - difference
        to_zero = (above if difference < 0 else below) / abs(difference) if difference else math.inf
        rooms = self.margin + difference, self.margin - difference
        return min(to_zero, max(below / rooms[0], above / rooms[1]) if min(rooms) > 0 else math.inf) ** 2


def _tuned(system: str, first: str, second: str) -> Callable[[Evidence], Sides]:
    """The two methods at their tuned points. Here and below, the system "" is the one with short vectors."""
    return lambda e: ([e.tuned(system or e.short, first)], [e.tuned(system or e.short, second)])


def _grids(system: str, *methods: str) -> Callable[[Evidence], Sides]:
    def sides(e: Evidence) -> Sides:
        first, second = (e.grid(system or e.short, method) for method in methods)
        if min(len(first), len(second)) < 2:
            raise MissingError
        return [e.on_dev(system or e.short, p) for p in first], [e.on_dev(system or e.short, p) for p in second]

    return sides


def _coranks(system: str) -> Callable[[Evidence], Sides]:
    def sides(e: Evidence) -> Sides:
        name = system or e.short
        coranks = sorted({point.corank or 0 for point in e.grid(name, "nap")})
        if len(coranks) < 2:
            raise MissingError
        first = [e.tuned(name, WEIGHTED, "dev", corank=corank) for corank in coranks]
        second = [e.tuned(name, "nap", "dev", corank=corank) for corank in coranks]
        return first, second

    return sides


def _largest_nap(e: Evidence) -> Sides:
    largest = max(e.grid(e.short, "nap"), key=lambda point: point.corank or 0)
    return [e.tuned(e.short, "none", "dev")], [e.on_dev(e.short, largest)]


def _enrolment(more: int, fewer: int) -> Claim:
    return Claim(
        f"{more} enrolment utterances beat {fewer}",
        "Karam, section 2",
        f"gsv none, on eval_{more}utt − eval_{fewer}utt",
        lambda e: ([e.tuned("gsv", "none", f"eval_{more}utt")], [e.tuned("gsv", "none", f"eval_{fewer}utt")]),
    )


_OVER_GRID = f"{WEIGHTED} − {EQUAL}: the mean over every ξ and corank, on dev"
_OVER_CORANK = f"{WEIGHTED} at its tuned ξ − nap: the range over the coranks, on dev"
CLAIMS = [
    Claim(
        "The supervector SVM is competitive with GMM-UBM",
        "Campbell, section 7",
        f"gsv none − {COMPETITIVE} × gmm, on eval; the factor is our reading",
        lambda e: ([e.tuned("gsv", "none")], [COMPETITIVE * e.tuned("gmm", "none")]),
    ),
    Claim("NAP beats no compensation", "Campbell, section 7", "gsv nap − none, on eval", _tuned("gsv", "nap", "none")),
    Claim("VCSVM beats NAP", "Karam, figure 5b", f"gsv {WEIGHTED} − nap, on eval", _tuned("gsv", WEIGHTED, "nap")),
    Claim(
        "Eigenvalue weights beat equal ones over ξ",
        "Karam, figure 4",
        f"gsv {_OVER_GRID}",
        _grids("gsv", WEIGHTED, EQUAL),
    ),
    Claim("VCSVM is steadier over corank than NAP", "Karam, section 7", f"gsv {_OVER_CORANK}", _coranks("gsv"), np.ptp),
    Claim(
        "VCSVM is steadier over ξ and corank than NAP",
        "Karam, figure 4",
        f"gsv {WEIGHTED} − nap: the range over all their points, on dev. It depends on the smallest ξ, which is "
        "close to no compensation; our copy of the paper lacks the figure that gives his",
        _grids("gsv", WEIGHTED, "nap"),
        np.ptp,
    ),
    _enrolment(3, 1),
    _enrolment(8, 3),
    Claim(
        "Short vectors: VCSVM helps", "Karam, figure 5a", f"{WEIGHTED} − none, on eval", _tuned("", WEIGHTED, "none")
    ),
    Claim("Short vectors: NAP does harm", "Karam, figure 3", "none − nap at its largest corank, on dev", _largest_nap),
    Claim(
        "Short vectors: eigenvalue weights beat equal ones over ξ",
        "Karam, figure 3",
        _OVER_GRID,
        _grids("", WEIGHTED, EQUAL),
    ),
    Claim(
        "Short vectors: VCSVM is steadier over corank than NAP", "Karam, section 7", _OVER_CORANK, _coranks(""), np.ptp
    ),
    Claim(
        "A network: the cosine in Karam's kernel beats the plain cosine",
        "ours, and in neither paper",
        "neural cosine-vcsvm − cosine, on eval",
        _tuned("neural", "cosine-vcsvm", "cosine"),
    ),
    Claim(
        "A network: dev's choice of all methods beats the plain cosine",
        "ours, and in neither paper",
        "neural, its best method on dev − cosine, on eval",
        lambda e: ([e.best("neural")], [e.tuned("neural", "cosine")]),
    ),
    Claim(
        "γ alone helps",
        "Karam, section 3; untested there",
        "gsv vcsvm-speaker − none, on eval",
        _tuned("gsv", "vcsvm-speaker", "none"),
    ),
    Claim(
        "γ adds to ξ",
        "Karam, section 4; untested there",
        f"gsv vcsvm-combined − {WEIGHTED}, on eval",
        _tuned("gsv", "vcsvm-combined", WEIGHTED),
    ),
]


def verdicts(evidence: Evidence) -> Iterator[tuple[Claim, Verdict]]:
    """Yield the verdict on each claim that the evidence can test."""
    for claim in CLAIMS:
        with suppress(MissingError):
            sides = claim.sides(evidence)
            first, second = (over(claim.statistic, side) for side in sides)
            level = np.mean([over(np.mean, side).value for side in sides])
            yield claim, Verdict(first.value, second.value, *(first - second).interval, MARGIN * float(level))
