"""Gather an experiment's scores into rows of figures."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.axes import AXES, SCORING_AXES
from vcsvm.backend.methods import all_extra_axes
from vcsvm.conf.options import from_text, show
from vcsvm.conf.schema import Report, Sweep
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.data import moved, stamp_of
from vcsvm.dirs.scores import SCORES, ScoreDir, enrolment_size_dirs
from vcsvm.errors import UserError
from vcsvm.evaluation.bootstrap import Estimate, SpeakerBootstrap, interval
from vcsvm.evaluation.calibration import has_speech
from vcsvm.evaluation.metrics import REJECT, Roc, summarise
from vcsvm.evaluation.separation import tendency
from vcsvm.io.files import digest, read_json
from vcsvm.report.calibrator import FUSED, FUSION, Calibrator, Key
from vcsvm.report.memo import Memo
from vcsvm.report.scenes import CALIBRATIONS, Scenes
from vcsvm.report.tuning import Tuning, costs_of

if TYPE_CHECKING:
    import pandas as pd


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """People cut these tables by column number, so the columns that are rarely swept come last."""
    import pandas as pd  # Slow to load, and figures do without.

    frame = pd.DataFrame(rows)
    late = "c", "impostor_c", "n_constant"
    return frame[sorted(frame.columns, key=lambda column: (column in all_extra_axes(), column in late))]


@dataclass(eq=False)
class ResultRow:
    """A tuned or pinned point on one set. Each part is worked out when it is needed, as DET plots need few."""

    results: Results
    key: Key
    trial_set: TrialSet
    selected: bool

    @property
    def label(self) -> str:
        return self.key.label

    @cached_property
    def scores(self) -> Array:
        results, key = self.results, self.key
        return results.scored(key, self.trial_set)[0] if key == FUSED else results.scores(key, self.trial_set)[0]

    @cached_property
    def llrs(self) -> Array | None:
        """There are none without a dev."""
        return self.results.scored(self.key, self.trial_set)[1]

    @cached_property
    def draws(self) -> Array:
        """The EER in each bootstrap draw."""
        bootstrap = self.results.bootstrap(self.trial_set)
        return self.results.memo.numbers(lambda: bootstrap.eers(self.scores), bootstrap.identity, self.scores)

    @cached_property
    def figures(self) -> dict[str, Any]:
        return self.by_condition["all"] | dict(zip(("eer_low", "eer_high"), interval(self.draws), strict=True))

    @cached_property
    def by_condition(self) -> dict[str, dict[str, float]]:
        """Its figures on the trials of each condition."""

        def work() -> dict[str, dict[str, float]]:
            figures = {}
            target = self.trial_set.trials.target
            for name, mask in self.trial_set.conditions.items():
                llrs = None if self.llrs is None else self.llrs[mask]
                figures[name] = summarise(self.scores[mask], llrs, target[mask], self.results.costs)
            return figures

        return self.results.memo(work, "figures", self.results.sources(self.key, self.trial_set))

    @cached_property
    def plain_eer(self) -> float:
        return summarise(self.scores, None, self.trial_set.trials.target, self.results.costs)["eer"]

    @property
    def eer(self) -> Estimate:
        return Estimate(self.plain_eer, self.draws)

    @property
    def roc(self) -> Roc:
        return Roc.of(self.scores, self.trial_set.trials.target)


class Results:
    def __init__(self, report_dir: Path, about: Mapping[str, Any], memo: Memo | None = None) -> None:
        """`about` is what steps/make_report.py records of its inputs and settings."""
        self.path = report_dir
        self.description = about["description"]
        self.options = from_text(Report, about["settings"]["report"])
        self.costs = costs_of(self.options)
        self.sweeps = about["sweeps"]
        self.memo = memo or Memo()
        self.opened = [ScoreDir(Path(moved(folder, about, report_dir))) for folder in about["arguments"]["scores"]]
        self.dirs = {system: {d.name: d for d in self.opened if d.system == system} for system in self.sweeps}
        first = next(iter(self.dirs.values()))
        pairs = [[(name, scores.index["pairs"]) for name, scores in by_set.items()] for by_set in self.dirs.values()]
        if len(self.opened) != len(first) * len(self.dirs) or any(of_system != pairs[0] for of_system in pairs):
            raise UserError(
                "each system needs one score dir for each set, with the same names and trials, in one order"
            )
        self.all_sets = [scores.trial_set for scores in first.values()]
        self.sets = [trial_set for trial_set in self.all_sets if trial_set.trials.labelled]  # Those with error rates.
        self.dev = None if about["arguments"]["no_dev"] else self.all_sets[0]
        if self.dev:
            self.dev.require_labels("dev")
        self.kind = "vectors" if "vectors" in self.opened[0].arguments else "speech"
        self.tunings = {
            system: Tuning(
                by_set[self.all_sets[0].name],
                from_text(Sweep, self.sweeps[system]),
                self.options,
                bool(self.dev),
                self.memo,
            )
            for system, by_set in self.dirs.items()
        }
        for system, tuning in self.tunings.items():
            for scores, point in product(self.dirs[system].values(), tuning.for_eval):
                scores.check_made_like(tuning.dev, point)
        self.parts = self._fused_parts()
        self.across_sessions: bool = about["arguments"].get("across_sessions", False)
        self.scenes = Scenes.named_in(about, report_dir, self.memo)
        if self.scenes and (self.scenes.dirs.keys() != self.dirs.keys() or not self.dev):
            raise UserError("--scenes needs a dev, and one score dir for each system")
        self.scored_dirs = [*self.opened, *(self.scenes.dirs.values() if self.scenes else ())]
        places = [Path(moved(folder, about, report_dir)) for folder in about["arguments"]["varied"]]
        self.enrolment_size_scores = {scores.system: scores for scores in enrolment_size_dirs(places, self.scored_dirs)}
        self._bootstraps: dict[str, SpeakerBootstrap] = {}

    def _fused_parts(self) -> list[Key]:
        """Those of --fuse, if all are here. Else a network is fused with the other systems, each at its best point."""
        wanted = [part.partition(":")[::2] for part in self.options.fuse]
        if wanted and all(name in self.tunings and method in self.tunings[name].selected for name, method in wanted):
            return [Key(name, self.tunings[name].selected[method]) for name, method in wanted]
        if "neural" in self.tunings and len(self.tunings) > 1:
            return [Key(name, tuning.best) for name, tuning in self.tunings.items() if tuning.best]
        return []

    @classmethod
    def of_report(cls, report_dir: Path) -> Results:
        """Those behind a finished report."""
        if not (stamp := stamp_of(report_dir)):
            raise UserError(f"{report_dir} is no finished report; run the experiment to its end")
        results = cls(report_dir.absolute(), stamp["about"])
        dirs = *results.scored_dirs, *results.enrolment_size_scores.values()
        if stamp["inputs"]["scores"] != digest([scores.identity for scores in dirs]):
            raise UserError(f"{report_dir} is out of date: its scores have changed. Run again with --stage 8")
        if results.scenes:
            results.scenes.fitted = read_json(report_dir / CALIBRATIONS)
        return results

    def check_enrolment_size_scores(self) -> None:
        """Without a point's scores there, its LLRs would not allow for the number of enrolment utterances."""
        for system, scores in self.enrolment_size_scores.items():
            if system not in self.tunings:
                continue
            for point in self.tunings[system].for_eval:
                if point not in scores.points:
                    raise UserError(
                        f"{scores.path} is out of date: it lacks {point.name}. With run.sh, go back to --stage 8"
                    )

    @property
    def main_set(self) -> TrialSet | None:
        """The set of the leading figures: the second that has labels, which is usually eval, or else the only one."""
        if not self.sets:
            return None
        return self.sets[1] if len(self.sets) > 1 else self.sets[0]

    def keys(self, trial_set: TrialSet) -> list[Key]:
        """All that was scored on a set."""
        on_dev = trial_set is self.dev
        return [Key(name, p) for name, t in self.tunings.items() for p in (t.dev.points if on_dev else t.for_eval)]

    def scores(self, key: Key, trial_set: TrialSet) -> Array:
        """(systems, trials): one row, or for the fusion one for each of its parts."""
        parts = self.parts if key.system == FUSION else [key]
        return np.stack([self.dirs[system][trial_set.name].scores(point) for system, point in parts])

    def sources(self, key: Key, trial_set: TrialSet) -> str:
        """A digest of all that a row's scores, labels and LLRs come from. A new point of the sweep leaves it alone."""
        sources: list[object] = [key == FUSED, self.costs, bool(self.dev), trial_set.name]
        parts = self.parts if key == FUSED else [key]
        for system, point in parts:
            dirs = [self.dirs[system].get(s.name) for s in (trial_set, self.all_sets[0])]
            dirs.append(self.enrolment_size_scores.get(system))
            if self.scenes:
                dirs.append(self.scenes.dirs[system])
            for scores in dirs:
                if scores and point in scores.points:
                    sources.append((scores.trials_identity, scores.fingerprint(point)))
        return digest([sources, self.scenes and self.scenes.identity])

    @cached_property
    def calibrator(self) -> Calibrator:
        assert self.dev
        prior = self.costs.effective_prior
        return Calibrator(self.dirs, self.enrolment_size_scores, self.dev, self.parts, prior, self.memo, self.scenes)

    def bootstrap(self, trial_set: TrialSet) -> SpeakerBootstrap:
        if trial_set.name not in self._bootstraps:
            self._bootstraps[trial_set.name] = trial_set.bootstrap(self.options.resamples)
        return self._bootstraps[trial_set.name]

    def scored(self, key: Key, trial_set: TrialSet) -> tuple[Array, Array | None]:
        """Scores and log-likelihood ratios. On dev, a fusion's scores are cross-validated."""
        scores = self.scores(key, trial_set)
        if not self.dev:
            return scores[0], None
        llrs = (
            self.calibrator.llrs(key, trial_set)
            if key in self.shown_keys
            else self.calibrator.plain_llrs(key, trial_set)
        )
        if key != FUSED:
            return scores[0], llrs
        if trial_set is self.dev:
            return self.calibrator.fusion.held_out, llrs
        return np.where(has_speech(scores), self.calibrator.plain_llrs(key, trial_set), REJECT), llrs

    def _is_selected(self, key: Key) -> bool:
        return key.system == FUSION or self.tunings[key.system].selected.get(key.point.method) == key.point

    @property
    def shown_keys(self) -> list[Key]:
        """The tuned and pinned points, and the fusion."""
        keys = [Key(system, point) for system, tuning in self.tunings.items() for point in tuning.for_eval]
        if len(self.parts) > 1:
            keys.append(FUSED)
        return keys

    def llr_file(self, key: Key, trial_set: TrialSet) -> str:
        """Relative to the report."""
        return f"llr/{key.system}_{trial_set.name}_{key.point.method if self._is_selected(key) else key.point.name}"

    @cached_property
    def shown(self) -> list[ResultRow]:
        shown = []
        for trial_set in self.sets:
            shown += [ResultRow(self, key, trial_set, self._is_selected(key)) for key in self.shown_keys]
            rows = [row for row in shown if row.trial_set is trial_set and row.key.system != FUSION]
            if rows and all(tendency(row.scores, trial_set.trials.target) < 0 for row in rows):
                raise UserError(
                    f"{trial_set.trials_file}: targets score far lower than non-targets; are the labels inverted?"
                )
        return shown

    def on(self, trial_set: TrialSet) -> list[ResultRow]:
        return [row for row in self.shown if row.trial_set is trial_set]

    def find(self, trial_set: TrialSet, system: str, method: str) -> ResultRow | None:
        """A method at its tuned point."""
        rows = (row for row in self.on(trial_set) if row.selected)
        return next((row for row in rows if (row.key.system, row.key.point.method) == (system, method)), None)

    def best(self, trial_set: TrialSet) -> list[ResultRow]:
        """For each system, its method with the lowest EER on dev. Of several, it is the first of the sweep."""
        keys: dict[str, Key] = {}
        for row in sorted(self.on(self.sets[0]), key=lambda row: round(row.plain_eer, 6)):
            if row.selected:
                keys.setdefault(row.key.system, row.key)
        return [row for row in self.on(trial_set) if row.key in keys.values()]

    @cached_property
    def winners(self) -> list[Key]:
        """Each system at its best point, from the lowest EER on dev. There are none without a dev."""
        return [row.key for row in sorted(self.best(self.dev), key=lambda row: row.plain_eer)] if self.dev else []

    @cached_property
    def extra_axes(self) -> list[str]:
        """Those that the methods of the sweeps bring themselves."""
        return sorted({axis for tuning in self.tunings.values() for p in tuning.dev.points for axis, _ in p.extra})

    def _identity(self, key: Key, trial_set: TrialSet) -> dict[str, Any]:
        values, criterion = key.point.values, ""
        if key.system != FUSION:
            dev = self.tunings[key.system].dev
            values |= {axis: show(dev.points[key.point].get(axis)) for axis in SCORING_AXES}
            criterion = dev.settings["subspace"]["--criterion"] if {"corank", "alpha"} & values.keys() else ""
        names = {"system": key.system, "set": trial_set.name, "method": key.point.method}
        settings = {"criterion": criterion, "selected": str(self._is_selected(key)).lower()}
        return names | {axis: values.get(axis, "") for axis in (*AXES, *SCORING_AXES, *self.extra_axes)} | settings

    def constant_models(self, key: Key, trial_set: TrialSet) -> int | None:
        return None if key.system == FUSION else self.dirs[key.system][trial_set.name].constant_models(key.point)

    def _figures(self, key: Key, trial_set: TrialSet, shown: ResultRow | None) -> tuple[dict[str, Any], int]:
        """A row's figures, and its number of trials without speech."""

        def work() -> tuple[dict[str, Any], int]:
            scores, llrs = self.scored(key, trial_set)
            known = slice(None) if trial_set.trials.labelled else slice(0)  # The trials with labels.
            figures = summarise(scores[known], llrs, trial_set.trials.target[known], self.costs)
            return figures | {"eer_low": np.nan, "eer_high": np.nan}, int((scores <= REJECT).sum())

        if shown:
            return shown.figures, int((shown.scores <= REJECT).sum())
        if trial_set is not self.dev:
            return work()
        scores = self.dirs[key.system][trial_set.name].fingerprint(key.point)
        return self.memo(
            work, "row", scores, trial_set.trials.target, trial_set.sizes, self.calibrator.shift(key), self.costs
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """results.tsv: every point of every system and set, over all trials."""
        rows = []
        for trial_set in self.all_sets:
            shown = {row.key: row for row in self.on(trial_set)}
            for key in dict.fromkeys([*self.keys(trial_set), *self.shown_keys]):
                figures, silent = self._figures(key, trial_set, shown.get(key))
                path = self.path / "fusion" / trial_set.name
                if key.system != FUSION:
                    path = self.dirs[key.system][trial_set.name].path / key.point.name / SCORES
                llr_file = ""
                if self.dev and key in self.shown_keys:
                    llr_file = f"{self.path.name}/{self.llr_file(key, trial_set)}"
                files = {"scores": os.path.relpath(path, self.path.parent), "llrs": llr_file}
                counts = {"n_silent": silent, "n_constant": show(self.constant_models(key, trial_set))}
                rows.append(self._identity(key, trial_set) | figures | counts | files)
        return _frame(rows)

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """conditions.tsv: the tuned and pinned points in each condition."""
        rows = []
        for row in self.shown:
            for name, figures in row.by_condition.items():
                rows.append(self._identity(row.key, row.trial_set) | {"condition": name} | figures)
        return _frame(rows)

    def difference(self, row: ResultRow, method: str) -> tuple[float, float, float] | None:
        """The EER less that of the same system's tuned `method`, with its paired interval."""
        other = self.find(row.trial_set, row.key.system, method)
        if other is None or other is row:
            return None
        return row.figures["eer"] - other.figures["eer"], *interval(row.draws - other.draws)

    @cached_property
    def differences(self) -> pd.DataFrame:
        rows = []
        for row in self.shown:
            for method in ("none", "nap"):
                if difference := self.difference(row, method):
                    values = dict(zip(("eer_difference", "low", "high"), difference, strict=True))
                    rows.append(self._identity(row.key, row.trial_set) | {"against": method} | values)
        return _frame(rows)
