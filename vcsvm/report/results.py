"""Gather an experiment's scores into rows of figures."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vcsvm.arrays import Array
from vcsvm.backend.methods import AXES, Point
from vcsvm.conf.schema import Gmm, Report, Subspace, Svm, Sweep
from vcsvm.data.trial_set import TrialSet
from vcsvm.errors import UserError
from vcsvm.evaluation.bootstrap import SpeakerBootstrap, interval
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.metrics import REJECT, Roc, summarise
from vcsvm.evaluation.separation import tendency
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan, score_norm_of
from vcsvm.recipe.points import fused_parts, selection_mask
from vcsvm.stages.score_files import SCORES, load_scores
from vcsvm.stages.tuning import Tuning, costs_of

FUSION = "fusion"


class Key(NamedTuple):
    """A system at one sweep point."""

    system: str
    point: Point

    @property
    def setting(self) -> str:
        values = {} if self.system == FUSION else self.point.values
        names = {"xi": "ξ", "gamma": "γ", "alpha": "α", "lda": "LDA"}
        return ", ".join(f"{names.get(axis, axis)} {value.replace('inf', '∞')}" for axis, value in values.items())


@dataclass
class Shown:
    """A tuned or pinned point on one set, with all that tables and DET plots need of it."""

    key: Key
    trial_set: TrialSet
    selected: bool
    scores: Array
    llrs: Array
    draws: Array  # The EER in each bootstrap draw.
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.key.point.method + (f" ({self.key.setting})" if self.key.setting else "")

    @property
    def llr_file(self) -> str:
        """Relative to the report."""
        point = self.key.point.method if self.selected else self.key.point.name
        return f"llr/{self.key.system}_{self.trial_set.name}_{point}"


class Results:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.plan, self.costs = experiment, Plan(experiment), costs_of(experiment)
        self.sets = experiment.roles.trial_sets
        self.tunings = {system: Tuning(experiment, self.plan, system) for system in experiment.systems}
        self.parts = [
            Key(system, self.tunings[system].selected[method])
            for system, method in fused_parts(experiment)
            if method in self.tunings[system].selected
        ]
        self._calibrations: dict[Key, Calibration] = {}
        self._bootstraps: dict[str, SpeakerBootstrap] = {}

    def keys(self, trial_set: TrialSet) -> list[Key]:
        """All that was scored on a set."""
        on_dev = trial_set is self.sets[0]
        return [Key(name, p) for name, t in self.tunings.items() for p in (t.points if on_dev else t.for_eval)]

    def scores(self, key: Key, trial_set: TrialSet) -> Array:
        """(systems, trials): one row, or for the fusion one for each of its parts."""
        parts = self.parts if key.system == FUSION else [key]
        return np.stack([load_scores(self.plan.scores(system, trial_set, point)) for system, point in parts])

    def calibration(self, key: Key) -> Calibration:
        if key not in self._calibrations:
            dev = self.sets[0]
            self._calibrations[key] = Calibration.fit(
                self.scores(key, dev), dev.trials.target, self.costs.effective_prior
            )
        return self._calibrations[key]

    def bootstrap(self, trial_set: TrialSet) -> SpeakerBootstrap:
        if trial_set.name not in self._bootstraps:
            (models, tests), trials = trial_set.linked_people(), trial_set.trials
            draws = self.plan.get(Report).resamples
            self._bootstraps[trial_set.name] = SpeakerBootstrap(
                models[trials.model], tests[trials.test], trials.target, draws
            )
        return self._bootstraps[trial_set.name]

    def _scored(self, key: Key, trial_set: TrialSet) -> tuple[Array, Array]:
        """Scores and log-likelihood ratios."""
        scores = self.scores(key, trial_set)
        llrs = self.calibration(key)(scores)
        return np.where((scores > REJECT).all(axis=0), llrs, REJECT) if key.system == FUSION else scores[0], llrs

    def _is_selected(self, key: Key) -> bool:
        return key.system == FUSION or self.tunings[key.system].selected.get(key.point.method) == key.point

    @cached_property
    def shown(self) -> list[Shown]:
        keys = [Key(system, point) for system, tuning in self.tunings.items() for point in tuning.for_eval]
        keys += [Key(FUSION, Point("logistic"))] if len(self.parts) > 1 else []
        shown = []
        for trial_set in self.sets:
            for key in keys:
                scores, llrs = self._scored(key, trial_set)
                row = Shown(
                    key, trial_set, self._is_selected(key), scores, llrs, self.bootstrap(trial_set).eers(scores)
                )
                row.figures = summarise(scores, llrs, trial_set.trials.target, self.costs)
                row.figures["eer_low"], row.figures["eer_high"] = interval(row.draws)
                shown.append(row)
            own = [row for row in shown if row.trial_set is trial_set and row.key.system != FUSION]
            if own and all(tendency(row.scores, trial_set.trials.target) < 0 for row in own):
                raise UserError(
                    f"{trial_set.trials_file}: targets score far lower than non-targets; are the labels inverted?"
                )
        return shown

    def on(self, trial_set: TrialSet) -> list[Shown]:
        return [row for row in self.shown if row.trial_set is trial_set]

    def find(self, trial_set: TrialSet, system: str, method: str) -> Shown | None:
        """A method at its tuned point."""
        rows = (row for row in self.on(trial_set) if row.selected)
        return next((row for row in rows if (row.key.system, row.key.point.method) == (system, method)), None)

    def best(self, trial_set: TrialSet) -> list[Shown]:
        """For each system, its method with the lowest EER on dev."""
        ranked = sorted((row for row in self.on(self.sets[0]) if row.selected), key=lambda row: -row.figures["eer"])
        keys = {row.key.system: row.key for row in ranked}.values()
        return [row for row in self.on(trial_set) if row.key in keys]

    def _identity(self, key: Key, trial_set: TrialSet) -> dict[str, Any]:
        values, get = {} if key.system == FUSION else key.point.values, self.plan.get
        norm, criterion = "", ""
        if key.system == "gmm":
            norm = "t" if get(Gmm).t_norm else "none"
        elif key.system != FUSION:
            norm = score_norm_of(key.point, get(Svm, key.system))
            criterion = get(Subspace, key.system).criterion if {"corank", "alpha"} & values.keys() else ""
        names = {"system": key.system, "set": trial_set.name, "method": key.point.method}
        settings = {"score_norm": norm, "criterion": criterion, "selected": str(self._is_selected(key)).lower()}
        return names | {axis: values.get(axis, "") for axis in AXES} | settings

    @cached_property
    def table(self) -> pd.DataFrame:
        """results.tsv: every point of every system and set, over all trials."""
        rows = []
        for trial_set in self.sets:
            shown = {row.key: row for row in self.on(trial_set)}
            for key in dict.fromkeys([*self.keys(trial_set), *shown]):
                figures = {"eer_low": np.nan, "eer_high": np.nan}
                if key in shown:
                    scores, figures = shown[key].scores, shown[key].figures
                else:
                    scores, llrs = self._scored(key, trial_set)
                    figures = summarise(scores, llrs, trial_set.trials.target, self.costs) | figures
                if key.system == FUSION:
                    path = f"report/fusion/{trial_set.name}"
                else:
                    path = str(
                        (self.plan.scores(key.system, trial_set, key.point).path / SCORES).relative_to(self.plan.exp)
                    )
                files = {"scores": path, "llrs": f"report/{shown[key].llr_file}" if key in shown else ""}
                rows.append(
                    self._identity(key, trial_set) | figures | {"n_silent": int((scores <= REJECT).sum())} | files
                )
        return pd.DataFrame(rows)

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """conditions.tsv: the tuned and pinned points in each condition."""
        rows = []
        for row in self.shown:
            for name, mask in row.trial_set.conditions.items():
                figures = summarise(row.scores[mask], row.llrs[mask], row.trial_set.trials.target[mask], self.costs)
                rows.append(self._identity(row.key, row.trial_set) | {"condition": name} | figures)
        return pd.DataFrame(rows)

    def difference(self, row: Shown, method: str) -> tuple[float, float, float] | None:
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
                if found := self.difference(row, method):
                    values = dict(zip(("eer_difference", "low", "high"), found, strict=True))
                    rows.append(self._identity(row.key, row.trial_set) | {"against": method} | values)
        return pd.DataFrame(rows)

    def sweep(self, system: str) -> tuple[dict[Point, float], str]:
        """The EER of each dev point on the trials that choose among them, and the name of those."""
        dev, mask = self.sets[0], selection_mask(self.experiment, system)
        scores = ((p, self.scores(Key(system, p), dev)[0]) for p in self.tunings[system].points)
        eers = {point: Roc.of(values[mask], dev.trials.target[mask]).eer() for point, values in scores}
        return eers, f"{dev.name}, {self.plan.get(Sweep, system).select_condition} trials"
