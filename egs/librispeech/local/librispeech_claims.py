"""The papers' claims, each as a difference in EER that should be below zero."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.evaluation.bootstrap import interval
from vcsvm.evaluation.metrics import Roc
from vcsvm.report.results import Key, Results

COMPETITIVE = 1.2  # "Competitive" is our reading: an EER below this many times the other's.
PAPERS_FACTOR_CORANK = 50


class Verdict(NamedTuple):
    claim: str
    measure: str
    set: str
    first: float
    second: float
    low: float
    high: float

    @property
    def word(self) -> str:
        return "holds" if self.high < 0 else "fails" if self.low > 0 else "undecided"


class _MissingError(Exception):
    """The experiment lacks a system, method or set that a claim needs."""


class _Measures:
    """Each measure is an array: the figure on all trials, then its value in each bootstrap draw."""

    def __init__(self, results: Results) -> None:
        self.results, self.sets = results, {s.name: s for s in results.sets}

    def tuned_point(self, system: str, method: str) -> Point:
        if system not in self.results.tunings or method not in self.results.tunings[system].selected:
            raise _MissingError
        return self.results.tunings[system].selected[method]

    def at(self, system: str, point: Point, set_name: str = "eval") -> Array:
        trial_set, key = self.sets.get(set_name), Key(system, point)
        if trial_set is None or key not in self.results.keys(trial_set):
            raise _MissingError
        scores = self.results.scores(key, trial_set)[0]
        return np.append(Roc.of(scores, trial_set.trials.target).eer(), self.results.bootstrap(trial_set).eers(scores))

    def tuned(self, system: str, method: str, set_name: str = "eval") -> Array:
        return self.at(system, self.tuned_point(system, method), set_name)

    def spread(self, system: str, method: str) -> Array:
        """Highest less lowest EER over the coranks. Only dev has them all."""
        best = self.tuned_point(system, method)
        points = [
            point for point in self.results.tunings[system].dev.points if point._replace(corank=best.corank) == best
        ]
        return np.ptp([self.at(system, point, "dev") for point in points], axis=0)


def verdicts(results: Results) -> Iterator[Verdict]:
    """The claims that this experiment can test."""
    m, weighted = _Measures(results), "vcsvm-weighted"

    def versus(system: str, first: str, second: str) -> tuple[str, str, Callable[[], tuple[Array, Array]]]:
        return f"{system}: {first} − {second}", "eval", lambda: (m.tuned(system, first), m.tuned(system, second))

    def enrolment(more: int, fewer: int) -> tuple[str, str, Callable[[], tuple[Array, Array]]]:
        def pair() -> tuple[Array, Array]:
            return m.tuned("gsv", "none", f"eval_{more}utt"), m.tuned("gsv", "none", f"eval_{fewer}utt")

        return f"gsv none: {more} − {fewer} utterances", "eval", pair

    def steadiness(system: str) -> tuple[str, str, Callable[[], tuple[Array, Array]]]:
        return (
            f"{system}: range of {weighted} − of nap",
            "dev",
            lambda: (m.spread(system, weighted), m.spread(system, "nap")),
        )

    claims = [
        (
            "GSV-SVM is competitive with GMM-UBM",
            f"gsv none − {COMPETITIVE} × gmm",
            "eval",
            lambda: (m.tuned("gsv", "none"), COMPETITIVE * m.tuned("gmm", "none")),
        ),
        ("NAP beats no compensation", *versus("gsv", "nap", "none")),
        *(
            ("Eigenvalue weighting beats equal", *versus(system, weighted, "vcsvm-equal"))
            for system in ("gsv", "factors")
        ),
        *(("Weighted VCSVM is steadier over corank than NAP", *steadiness(system)) for system in ("gsv", "factors")),
        ("VCSVM beats NAP on GSV", *versus("gsv", weighted, "nap")),
        ("VCSVM works on factors", *versus("factors", weighted, "none")),
        (
            "NAP does harm on factors",
            f"factors: none − nap, corank {PAPERS_FACTOR_CORANK}",
            "eval",
            lambda: (m.tuned("factors", "none"), m.at("factors", Point("nap", PAPERS_FACTOR_CORANK))),
        ),
        *(("More enrolment helps", *enrolment(*sizes)) for sizes in ((3, 1), (8, 3))),
        ("γ alone helps (new)", *versus("gsv", "vcsvm-speaker", "none")),
        ("γ adds to ξ (new)", *versus("gsv", "vcsvm-combined", weighted)),
    ]
    for claim, measure, set_name, compute in claims:
        try:
            first, second = compute()
        except _MissingError:
            continue
        yield Verdict(claim, measure, set_name, first[0], second[0], *interval((first - second)[1:]))
