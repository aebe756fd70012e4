"""Where the errors of the best row lie: with which speakers, in which trials, and at what lengths and noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vcsvm.arrays import Array, encode, seed_of
from vcsvm.data.samples import utterance_samples
from vcsvm.data.sessions import stated_sessions
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.heard import Heard, heard_behind
from vcsvm.errors import UserError
from vcsvm.evaluation.errors import Culprits, culprits, eer_threshold, rates_in_bins
from vcsvm.evaluation.metrics import REJECT
from vcsvm.features.snr import length_and_snr
from vcsvm.report.results import FUSED, ResultRow, Results

MISS, FALSE_ALARM = "miss", "false alarm"
_PLURAL = {MISS: "misses", FALSE_ALARM: "false alarms"}
_WORST = 50  # Trials of each kind that errors.tsv lists for a set.
_MOST_MEASURED = 1000  # Tests of a set whose length and noise are measured.


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _says_more(sessions: Culprits, speakers: Culprits) -> bool:
    """Whether the sessions hold nearly as many errors in clearly fewer trials.

    If a speaker has two sessions, each is in all target trials, and the errors cannot tell which is the odd one.
    """
    return (
        len(sessions.labels) <= len(speakers.labels)
        and sessions.errors >= 0.8 * speakers.errors
        and sessions.share_of_trials < 0.9 * speakers.share_of_trials
    )


@dataclass
class Errors:
    """Those of one row on one set, at the threshold where its miss and false-alarm rates are equal."""

    row: ResultRow

    def __post_init__(self) -> None:
        self.results, self.trial_set, self.trials = self.row.results, self.row.trial_set, self.row.trial_set.trials

    @cached_property
    def _threshold(self) -> float:
        return eer_threshold(self.row.scores, self.trials.target)

    @cached_property
    def _wrong(self) -> Array:
        accepted = (self.row.scores >= self._threshold) & (self.row.scores > REJECT)
        return accepted != self.trials.target

    def _of_class(self, kind: str) -> Array:
        return self.trials.target if kind == MISS else ~self.trials.target

    @cached_property
    def _speakers(self) -> tuple[list[str], list[str]]:
        """A name for each model's speaker and each test's. Without labels, target trials say who is who."""
        trial_set = self.trial_set
        if trial_set.knows_people:
            return [*map(str, trial_set.model_people)], [*map(str, trial_set.test_people)]
        models, tests = (numbers.tolist() for numbers in trial_set.linked_people())
        names: dict[int, str] = {}
        for number, person, name in zip(
            models + tests,
            trial_set.model_people + trial_set.test_people,
            self.trials.models + self.trials.tests,
            strict=True,
        ):
            names.setdefault(number, person or f"of-{name}")
        return [names[number] for number in models], [names[number] for number in tests]

    @cached_property
    def _sessions(self) -> tuple[list[str], list[str]]:
        """Each model's session and each test's; empty where that is unknown, or a model has several."""
        of_tests, of_enrolment = (stated_sessions(data, utterances) for data, utterances in self.trial_set.sides)
        models = []
        for utterances in self.trial_set.enrolments:
            sessions = {of_enrolment.get(utterance, "") for utterance in utterances}
            models.append(sessions.pop() if len(sessions) == 1 else "")
        return models, [of_tests.get(test, "") for test in self.trials.tests]

    def _numbered(self, models: list[Any], tests: list[Any]) -> tuple[list[Any], Array, Array]:
        """The different labels, and each trial's two numbers among them. An empty label has -1."""
        labels = ["", *models, *tests]
        numbers = encode(labels) - 1
        distinct = list(dict.fromkeys(labels))[1:]
        return distinct, numbers[1 + self.trials.model], numbers[1 + len(models) + self.trials.test]

    def _speaker_rows(self) -> list[dict[str, Any]]:
        names, model, test = self._numbered(*self._speakers)
        target, wrong = self.trials.target, self._wrong
        columns = {
            "misses": model[wrong & target],
            "false_alarms": model[wrong & ~target],
            "n_target": model[target],
            "n_nontarget": model[~target],
            "false_alarms_as_test": test[wrong & ~target],
        }
        counts = {name: np.bincount(numbers, minlength=len(names)).tolist() for name, numbers in columns.items()}
        rows = [{"speaker": name, **{key: counts[key][n] for key in counts}} for n, name in enumerate(names)]
        # The worst come first: those with the largest share of the two error rates.
        targets, nontargets = target.sum(), (~target).sum()
        return sorted(rows, key=lambda r: (-r["misses"] / targets - r["false_alarms"] / nontargets, r["speaker"]))

    def _sentence(self, kind: str) -> str:
        chosen = self._of_class(kind)
        wrong = self._wrong[chosen]
        names, *sides = self._numbered(*self._speakers)
        found = culprits([side[chosen] for side in sides], wrong)
        who = f"speaker{'s' * (len(found.labels) > 1)} {_listed([names[n] for n in found.labels])}" if found else ""

        of_both = []
        for speakers, sessions in zip(self._speakers, self._sessions, strict=True):
            of_both.append(
                [session and (speaker, session) for speaker, session in zip(speakers, sessions, strict=True)]
            )
        names, *sides = self._numbered(*of_both)
        closer = culprits([side[chosen] for side in sides], wrong)
        if closer and (not found or _says_more(closer, found)):
            found, who = closer, _listed([f"session {names[n][1]} of speaker {names[n][0]}" for n in closer.labels])
        if not found:
            return ""
        errors = f"{found.errors:,} of the {wrong.sum():,} {_PLURAL[kind]} at the EER"
        trials = f"{found.share_of_trials:.0%} of the {'target' if kind == MISS else 'non-target'} trials"
        return f"On {self.trial_set.name}, {errors} involve {who}, though only {trials} do."

    def _worst_trials(self, kind: str) -> list[dict[str, Any]]:
        trials, scores, llrs = self.trials, self.row.scores, self.row.llrs
        wrong = np.flatnonzero(self._wrong & self._of_class(kind) & (scores > REJECT))
        rows, silent = [], self._of_the_system.enrol_data.silent
        for trial in wrong[np.argsort(-np.abs(scores[wrong] - self._threshold), kind="stable")[:_WORST]]:
            model, test = trials.model[trial], trials.test[trial]
            rows.append(
                {
                    "error": kind,
                    "model": trials.models[model],
                    "test": trials.tests[test],
                    "score": float(scores[trial]),
                    "threshold": self._threshold,
                    "llr": np.nan if llrs is None else float(llrs[trial]),
                    "model_speaker": self._speakers[0][model],
                    "test_speaker": self._speakers[1][test],
                    "model_session": self._sessions[0][model],
                    "test_session": self._sessions[1][test],
                    "enrolment": next((u for u in self.trial_set.enrolments[model] if u not in silent), ""),
                }
            )
        return rows

    @cached_property
    def _sources(self) -> tuple[object, ...]:
        """All that the errors depend on."""
        sessions = [data.table("utt2session", str) for data, _ in self.trial_set.sides]
        return self.results.sources(self.row.key, self.trial_set), sessions

    @cached_property
    def speakers(self) -> list[dict[str, Any]]:
        """The rows of speakers.tsv."""
        return self.results.memo(self._speaker_rows, "speakers", self._sources)

    @cached_property
    def sentences(self) -> list[str]:
        """One for each kind of error that a few speakers or sessions hold most of."""
        return self.results.memo(lambda: [*filter(None, map(self._sentence, _PLURAL))], "culprits", self._sources)

    @cached_property
    def worst(self) -> list[dict[str, Any]]:
        """The misses and then the false alarms, each from the worst. Trials without speech are left out."""

        def work() -> list[dict[str, Any]]:
            return self._worst_trials(MISS) + self._worst_trials(FALSE_ALARM)

        return self.results.memo(work, "worst trials", self._sources)

    def examples(self, count: int) -> Iterator[dict[str, Any]]:
        """So many of the worst trials of each kind. No two of a kind share their model or their test."""
        for kind in _PLURAL:
            seen: set[str] = set()
            taken = 0
            for trial in self.worst:
                if trial["error"] == kind and taken < count and not {trial["model"], trial["test"]} & seen:
                    seen |= {trial["model"], trial["test"]}
                    taken += 1
                    yield trial

    @property
    def _of_the_system(self) -> TrialSet:
        """The trials with the directories of this row's system; for a fusion, of its first."""
        system = self.results.parts[0].system if self.row.key == FUSED else self.row.key.system
        return self.results.dirs[system][self.trial_set.name].trial_set

    @cached_property
    def heard(self) -> list[Heard | None]:
        """The audio of the enrolment, and that of the tests."""
        sides = self._of_the_system.enrol_data, self._of_the_system.data
        heard = {side: heard_behind(side) for side in set(sides) if isinstance(side, InputDir)}
        return [heard[side] for side in sides if isinstance(side, InputDir)]

    def _measured_tests(self, heard: Heard) -> dict[str, tuple[float, float]]:
        """The length and the SNR of each test, or of a sample of them."""
        tests = sorted(self.trials.tests, key=seed_of)[:_MOST_MEASURED]
        cuts = {test: cut for test in tests if (cut := heard.cut(test))}
        audio = utterance_samples(cuts, heard.audio.root, heard.reading)
        return {test: length_and_snr(pieces, heard.reading.sample_frequency) for test, pieces in audio}

    def by_length_and_noise(self) -> list[list[list[float]]]:
        """`rates_in_bins` for the tests' length, and for their SNR. Empty if there is no audio that can be read."""
        heard = self.heard[1]
        if not heard or not heard.identity:
            return []
        audio = heard.identity, self.trials.tests
        try:
            measured = self.results.memo(lambda: self._measured_tests(heard), "length and SNR", audio)
        except UserError:
            return []

        def work() -> list[list[list[float]]]:
            values = np.array([measured.get(test, (np.nan, np.nan)) for test in self.trials.tests])[self.trials.test]
            known = ~np.isnan(values[:, 0])
            return [rates_in_bins(column[known], self.trials.target[known], self._wrong[known]) for column in values.T]

        return self.results.memo(work, "rates in bins", self._sources, audio)


def best_rows(results: Results) -> list[ResultRow]:
    """The best row on dev, on each set with labels. Without a dev, it is the first row."""
    keys = results.winners or results.shown_keys
    return [row for row in results.shown if row.key == keys[0]]


def main_row(results: Results) -> ResultRow | None:
    """The best row on dev, on the set of the leading figures."""
    return next((row for row in best_rows(results) if row.trial_set is results.main_set), None)
