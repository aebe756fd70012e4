"""A finished experiment: its rows, and the settings in which it differs from others."""

import os
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from vcsvm.conf.options import as_text
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.profiles import audio_behind
from vcsvm.dirs.scores import ScoreDir, sides_of
from vcsvm.errors import UserError
from vcsvm.experiment import Experiment
from vcsvm.io.files import digest
from vcsvm.io.output import checksum, read_stamp
from vcsvm.report.results import ResultRow, Results
from vcsvm.reruns import require_consistent

Method = tuple[str, str]  # A system, and a method at its tuned point or the name of a pinned point.
SEED = "ubm.seed"
_WHOLE = ""  # In place of a system, for settings of the whole experiment.


def short_names(paths: Sequence[str | Path]) -> list[str]:
    """Without the folders that they share."""
    shared = os.path.commonpath([os.path.dirname(path) for path in paths])
    return [os.path.relpath(path, shared) for path in paths]


def _arguments(output: Path) -> dict[str, str]:
    return read_stamp(output).get("about", {}).get("arguments", {})


class Run:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self.edits = require_consistent(path / "report")  # They may differ in settings and code: that is the point.
        self.results, self.experiment = Results.of_report(path / "report"), Experiment.read(path)

    @cached_property
    def rows(self) -> dict[tuple[Method, str], ResultRow]:
        """By method and set."""
        return {
            ((row.key.system, row.key.point.method if row.selected else row.key.point.name), row.trial_set.name): row
            for row in self.results.shown
        }

    def _roles(self, system: str) -> dict[str, str]:
        """The sets that it was trained on."""
        dev = self.results.tunings[system].dev
        ubm = _arguments(self.path / "ubm") if "ubm" in dev.settings else {}
        back_end = _arguments(Path(dev.arguments["backend"])) if "backend" in dev.arguments else {}
        folders = {"ubm": ubm.get("feats"), "subspace": back_end.get("vectors"), "impostors": back_end.get("impostors")}
        folders["cohort"] = (back_end or dev.arguments).get("cohort")
        return {role: os.path.basename(folder) for role, folder in folders.items() if folder}

    def _augmentation(self, dev: ScoreDir) -> dict[str, str]:
        """The keys of augment.conf that its training audio and its scenes were made with."""
        backend = _arguments(Path(dev.arguments["backend"])) if "backend" in dev.arguments else {}
        sources = [backend.get("vectors") or dev.arguments.get("cohort")]
        if self.results.scenes:
            sources.append(sides_of(self.results.scenes.dirs[dev.system].arguments)[0])
        keys = {"--copies": "0", "--scenes": "0"}
        for vectors in filter(None, sources):
            with suppress(UserError):  # They do not come from audio.
                keys |= audio_behind(InputDir(Path(vectors), dev.arguments["root"])).settings.get("augment", {})
        return keys

    @cached_property
    def settings(self) -> dict[str, dict[str, str]]:
        """For each system, by FILE.KEY: what its scores were made with, whatever the conf files say by now."""
        results, recipe = self.results, Path(self.experiment.recipe).name or "simulated"
        options = {name: value for name, value in self.experiment.prepared.items() if name != "data"}
        files = {_WHOLE: {recipe: options, "report": as_text(results.options, "fuse", "p_target", "c_miss", "c_fa")}}
        for system, tuning in results.tunings.items():
            confs = tuning.dev.settings | {"sets": self._roles(system)}
            if "mfcc" in confs or "neural" in confs:
                confs["augment"] = self._augmentation(tuning.dev)
                confs["speech"] = confs.get("speech", {}) | {"--detect": str("speech" in confs).lower()}
            if "sweep" in confs:
                confs["sweep"] = confs["sweep"] | results.sweeps[system]
            files[system] = confs
        settings: dict[str, dict[str, str]] = {}
        for system, confs in files.items():
            settings[system] = {
                f"{file}.{key.lstrip('-')}": value for file, keys in confs.items() for key, value in keys.items()
            }
        return settings


def _varies(values: Sequence[str | None]) -> bool:
    return len(set(values) - {None}) > 1


def _columns_of(name: str, by_run: Sequence[Mapping[str, str]]) -> dict[str, list[str | None]]:
    """One setting, from its value for each run's systems. It has a column for each only where they disagree."""
    if all(len(set(by_system.values())) < 2 for by_system in by_run):
        return {name: [next(iter(by_system.values()), None) for by_system in by_run]}
    systems = dict.fromkeys(system for by_system in by_run for system in by_system)
    each = {system: [by_system.get(system) for by_system in by_run] for system in systems}
    each = {system: values for system, values in each.items() if _varies(values)}
    if len({tuple(values) for values in each.values()}) == 1:
        return {name: next(iter(each.values()))}
    return {name.replace(".", f"_{system}.", 1): values for system, values in each.items()}


def _says_more(values: Sequence[Hashable], known: Sequence[Hashable]) -> bool:
    return len(set(zip(values, known, strict=True))) > len(set(known))


def _contents(trial_set: TrialSet) -> str:
    """A digest of its trials and models, in any order."""
    trials = trial_set.trials
    pairs = checksum(np.sort(2 * trials.pair_codes + trials.target).tobytes())
    return digest([trials.models, trials.tests, pairs, trial_set.enrolments])


def _trials_column(name: str, sets: Sequence[TrialSet | None], folders: Sequence[str]) -> dict[str, list[str]]:
    """One where a set has other trials or models on the same data, and else none."""
    have = {n: trial_set for n, trial_set in enumerate(sets) if trial_set}
    contents = {n: _contents(trial_set) for n, trial_set in have.items()}
    if not _says_more([*contents.values()], [folders[n] for n in have]):
        return {}
    files = {contents[n]: trial_set.trials_file.name for n, trial_set in have.items()}
    if len(set(files.values())) < len(files):
        files = {key: f"{file} ({key[:4]})" for key, file in files.items()}
    return {f"sets.{name}.trials": [files[contents[n]] if n in have else "" for n in range(len(sets))]}


def _conf_columns(runs: Sequence[Run]) -> dict[str, list[str]]:
    """For each conf key that differs, its value in each run."""
    users: dict[str, set[str]] = {}  # The systems that have each key.
    for run in runs:
        for system, keys in run.settings.items():
            for name in keys:
                users.setdefault(name, set()).add(system)
    columns: dict[str, list[str | None]] = {}
    for name, systems in users.items():
        by_run = [
            {s: keys.get(name, "") for s, keys in run.settings.items() if s in systems and (s or name in keys)}
            for run in runs
        ]
        columns |= {column: values for column, values in _columns_of(name, by_run).items() if _varies(values)}
    return {name: [value or "" for value in values] for name, values in columns.items()}


def differing_settings(runs: Sequence[Run]) -> dict[str, list[str]]:
    """For each setting that differs, its value in each run; empty where it has none."""
    columns = _conf_columns(runs)
    for file in sorted({file for run in runs for file in run.edits}):
        if _varies(edits := [run.edits.get(file, "")[:6] for run in runs]):
            columns[file] = [f"edit {edit}" if edit else "shipped" for edit in edits]
    # A recipe's options say more than the place of its data.
    folders = [run.experiment.data for run in runs]
    of_data = {name for run in runs for name in run.settings[_WHOLE] if not name.startswith("report.")}
    told = [tuple(columns[name][n] for name in columns.keys() & of_data) for n in range(len(runs))]
    if all(folders) and _says_more(folders, told):
        columns = {"data": short_names(folders)} | columns
    for name in dict.fromkeys(s.name for run in runs for s in run.results.sets):
        columns |= _trials_column(
            name, [next((s for s in run.results.sets if s.name == name), None) for run in runs], folders
        )
    return columns
