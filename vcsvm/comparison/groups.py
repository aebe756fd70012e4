"""Runs that differ only in their seed, and the paired differences between such groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vcsvm.arrays import Array
from vcsvm.comparison.runs import SEED, Method, Run, differing_settings
from vcsvm.evaluation.bootstrap import Estimate
from vcsvm.evaluation.seeds import difference_over_seeds, mean_over_seeds
from vcsvm.io.files import digest
from vcsvm.io.trials import Trials
from vcsvm.io.words import is_number
from vcsvm.report.results import ResultRow


def as_number(text: str) -> float | None:
    return float(text) if is_number(text) and "," not in text else None


@dataclass(eq=False)
class Group:
    values: dict[str, str]  # Of the settings that differ between groups.
    runs: list[Run]

    @property
    def label(self) -> str:
        return ", ".join(map("=".join, self.values.items())) or "all runs"

    @cached_property
    def methods(self) -> list[Method]:
        return list(dict.fromkeys(method for run in self.runs for method, _ in run.rows))

    def rows(self, method: Method, set_name: str) -> list[ResultRow]:
        """One for each seed."""
        return [run.rows[method, set_name] for run in self.runs if (method, set_name) in run.rows]

    def dev_eer(self, method: Method) -> float:
        """Infinite without a dev, since no other set may choose."""
        dev = self.runs[0].results.dev
        eers = [row.eer.value for row in self.rows(method, dev.name)] if dev else []
        return float(np.mean(eers)) if eers else np.inf


def _rows_of(wanted: Trials, have: Trials) -> Array | None:
    """Where `have` has each of the `wanted` trials, if the two lists differ at most in their order."""
    ours, theirs = np.argsort(wanted.pair_codes), np.argsort(have.pair_codes)
    same = (wanted.models, wanted.tests) == (have.models, have.tests) and all(
        np.array_equal(getattr(wanted, part)[ours], getattr(have, part)[theirs]) for part in ("pair_codes", "target")
    )
    return theirs[np.argsort(ours)] if same else None


class Comparison:
    def __init__(self, runs: Sequence[Run], only: Sequence[str] = ()) -> None:
        """Differences are from the group of the first run. `only` has systems, methods, or both as SYSTEM:METHOD."""
        distinct: dict[str, Run] = {}  # A copy of a run is no further seed.
        for run in runs:
            distinct.setdefault(digest([run.settings, [scores.identity for scores in run.results.opened]]), run)
        self.runs = runs = list(distinct.values())
        columns = differing_settings(runs)
        alike = [tuple(values[n] for values in columns.values()) for n in range(len(runs))]
        if len(set(alike)) < len(runs):
            columns["experiment"] = [
                run.name if alike.count(values) > 1 else "" for run, values in zip(runs, alike, strict=True)
            ]
        self.settings = [name for name in columns if name != SEED]
        members: dict[tuple[str, ...], list[Run]] = {}
        for n, run in enumerate(runs):
            members.setdefault(tuple(columns[name][n] for name in self.settings), []).append(run)
        order = sorted(members, key=lambda values: [(as_number(value) or 0, value) for value in values])
        self.groups = [Group(dict(zip(self.settings, values, strict=True)), members[values]) for values in order]
        self.reference = next(group for group in self.groups if runs[0] in group.runs)
        self.all_methods = list(dict.fromkeys(method for group in self.groups for method in group.methods))
        self.methods = [m for m in self.all_methods if not only or {*m, ":".join(m)} & {*only}]
        self.sets = list(dict.fromkeys(s.name for run in self.runs for s in run.results.sets))
        self.main_sets = list(dict.fromkeys(s.name for run in self.runs for s in run.results.sets[:2]))
        self._paired: dict[int, tuple[int, Estimate]] = {}

    @cached_property
    def best(self) -> dict[Group, Method]:
        """Each group's best method on dev, or its first where there is no dev."""
        methods_of = {group: [method for method in self.methods if method in group.methods] for group in self.groups}
        return {group: min(methods, key=group.dev_eer) for group, methods in methods_of.items() if methods}

    def _on_shared_draws(self, row: ResultRow) -> tuple[int, Estimate]:
        """The number of the first run with the same trials, and the row's EER in the draws of that run."""
        if id(row) not in self._paired:
            lists = [
                (n, s) for n, run in enumerate(self.runs) for s in run.results.sets if s.name == row.trial_set.name
            ]
            matches = ((n, s, _rows_of(s.trials, row.trial_set.trials)) for n, s in lists)
            n, first, rows = next(match for match in matches if match[2] is not None)
            self._paired[id(row)] = n, self.runs[n].results.bootstrap(first).estimate(row.scores[rows])
        return self._paired[id(row)]

    def trials(self, group: Group, method: Method, set_name: str) -> set[int]:
        """A number for each different list among the group's runs."""
        return {self._on_shared_draws(row)[0] for row in group.rows(method, set_name)}

    def _estimates(self, group: Group, method: Method, set_name: str) -> list[Estimate]:
        """The EER of each seed."""
        return [self._on_shared_draws(row)[1] for row in group.rows(method, set_name)]

    def eer(self, group: Group, method: Method, set_name: str) -> Estimate | None:
        """The mean over the seeds."""
        estimates = self._estimates(group, method, set_name)
        return mean_over_seeds(estimates) if estimates else None

    def difference(self, group: Group, method: Method, set_name: str, against: Method | None) -> Estimate | None:
        """From the reference group's row, if both are on the same trials."""
        if group is self.reference or not against:
            return None
        ours, theirs = self._estimates(group, method, set_name), self._estimates(self.reference, against, set_name)
        trial_lists = self.trials(group, method, set_name) | self.trials(self.reference, against, set_name)
        if not ours or not theirs or len(trial_lists) > 1:
            return None
        return difference_over_seeds(ours, theirs)
