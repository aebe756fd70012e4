"""The one rule for reruns: an output is up to date if its options, its inputs and the code that made it are unchanged.

A step applies the rule to its own output (`Output.staleness`). Whoever reads an output of an experiment applies it to
everything behind that output too, by following the stamps back. That is done here.
"""

import argparse
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vcsvm.dirs.records import identity_of, record_of, sources_of
from vcsvm.edits import Edits, of_files
from vcsvm.errors import UserError
from vcsvm.experiment import FILE, Experiment
from vcsvm.io.files import read_json, write_json
from vcsvm.io.output import LOST
from vcsvm.origin import Wiring
from vcsvm.script import Script

if TYPE_CHECKING:
    from vcsvm.step import Step

PLAN = ".plan"  # The folder of an experiment in which the present run keeps its plan.
FINISHED = ".finished"  # Has a file for each stage that was run to its end, with the stage's digest.
_RUN, _CHECKED, _BEFORE = ".run.json", ".checked", ".before.json"

StepNamed = Callable[[str], "type[Step] | None"]


class OutOfDate(UserError):
    def __init__(self, folder: Path, reason: str, stage: int | None) -> None:
        cure = "Run the experiment again" if stage is None else f"Run again with --stage {stage}"
        super().__init__(f"{folder} is out of date: {reason}. {cure}")


def _stage_of(record: dict[str, Any]) -> int | None:
    return record.get("origin", {}).get("stage")


def require_same_sources(folder: Path, record: dict[str, Any], stage: int | None) -> None:
    for source, identity in sources_of(folder, record).items():
        if identity and identity_of(source) not in (identity, ""):
            raise OutOfDate(folder, f"{source} has been made anew since", stage)


def require_consistent(output: Path) -> Edits:
    """The rule for a reader who takes the options and the code as they were: no output behind may have been replaced.

    Returns the edits of the code that they were all made with.
    """
    edits: Edits = {}
    seen = set()

    def follow(folder: Path) -> None:
        if folder in seen or not (record := record_of(folder)):
            return
        seen.add(folder)
        for source in sources_of(folder, record):
            follow(source)
        require_same_sources(folder, record, _stage_of(record))
        edits.update(of_files(record["code"]))

    follow(Path(os.path.abspath(output)))
    return edits


def outputs_of_last_run(exp: Path) -> list[Path]:
    """Those that the present or the last run has made or found up to date, in that order."""
    return [Path(json.loads(line)) for line in (exp / PLAN / _CHECKED).read_text().splitlines()]


def end_of_last_run(exp: Path) -> int:
    """When it made or checked its last output, in the file system's nanoseconds."""
    return (exp / PLAN / _CHECKED).stat().st_mtime_ns


class Checker:
    """Applies the rule to the outputs of one experiment, with its settings as they are now. It writes nothing."""

    def __init__(self, wiring: Wiring, step_named: StepNamed) -> None:
        self.wiring, self.exp, self._step_named = wiring, wiring.exp, step_named
        self.checked: set[Path] = set()
        self._stale: set[Path] = set()

    def require(self, folders: Iterable[Path]) -> None:
        """Stop at the earliest output that is out of date, of these and all behind them."""
        problems: list[tuple[int, OutOfDate]] = []
        for folder in folders:
            self._follow(folder, problems)
        if problems:
            raise min(problems, key=lambda problem: problem[0])[1]

    def _follow(self, folder: Path, problems: list[tuple[int, OutOfDate]]) -> bool:
        """Returns whether it is up to date."""
        if folder in self.checked or not folder.is_relative_to(self.exp):
            return True
        if folder not in self._stale and self._is_current(folder, problems):
            return True
        self._stale.add(folder)
        return False

    def _is_current(self, folder: Path, problems: list[tuple[int, OutOfDate]]) -> bool:
        if not (record := record_of(folder)):
            return self._without_record(folder, problems)
        stage = _stage_of(record) or self.wiring.script.first_stage_with(record["step"])
        step = self._step_for(folder, record)
        if reason := self._rewiring(record):
            problems.append((stage, OutOfDate(folder, reason, stage)))
        behind = [self._follow(source, problems) for source in (step.sources() if step else sources_of(folder, record))]
        if reason or not all(behind):
            return False
        if reason := self._staleness(step) if step else None:
            problems.append((stage, OutOfDate(folder, reason, stage)))
            return False
        self._accept(folder, record, step, stage)
        return True

    def _step_for(self, folder: Path, record: dict[str, Any]) -> Step | None:
        """The step that made an output, with the arguments that it had and the conf files as they are now."""
        kind = self._step_named(record.get("script") or record["step"])
        if kind is None:
            return None
        origin, experiment = record.get("origin", {}), self.wiring.experiment
        depth = len(folder.relative_to(self.exp).parts)
        then = {"$exp": str(Path(record["place"]).parents[depth - 1])} | origin.get("places", {})

        def relocated(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [relocated(name, item) for item in value]
            return self.wiring.relocated(name, value, then) if isinstance(value, str) else value

        arguments = kind.default_arguments()
        arguments |= {name: relocated(name, value) for name, value in record["arguments"].items()}
        arguments["out"] = str(folder)
        arguments["conf"] = [*map(str, experiment.layers), *relocated("conf", origin.get("conf", []))]
        if folder.is_relative_to(self.exp / "streams") and "stream" not in record["arguments"]:  # Format 2.
            arguments["stream"] = folder.relative_to(self.exp).parts[1]
        # Options of a line of run.sh hold. Those of a step that was run by hand give way to --set.
        overridden = {name.rpartition(".")[2].replace("-", "_") for name in experiment.overrides if not origin}
        arguments |= {f"key.{name}": text for name, text in record["given"].items() if name not in overridden}
        step = kind(argparse.Namespace(**arguments))
        step.origin = origin and origin | {"places": self.wiring.places}
        return step

    def _rewiring(self, record: dict[str, Any]) -> str | None:
        return self.wiring.change_since(record["origin"]) if record.get("origin") else None

    def _without_record(self, folder: Path, problems: list[tuple[int, OutOfDate]]) -> bool:
        """A finished experiment may have lost what its results no longer need."""
        return True

    def _staleness(self, step: Step) -> str | None:
        try:
            reason = step.staleness_for_reader()
        except UserError, OSError:  # Its data or its inputs are gone. The stamps still tell what was replaced.
            return None
        return None if reason and reason.startswith(LOST) else reason

    def _accept(self, folder: Path, record: dict[str, Any], step: Step | None, stage: int) -> None:
        require_same_sources(folder, record, stage)
        self.checked.add(folder)


class Run(Checker):
    """One run of run.sh, as its steps see it. What it finds up to date gets its labels brought up to date too."""

    def __init__(self, wiring: Wiring, step_named: StepNamed, stages: range) -> None:
        super().__init__(wiring, step_named)
        self.stages, self._checked_file = stages, self.exp / PLAN / _CHECKED
        self.stage = int(os.environ["VCSVM_STAGE"])
        self.checked = set(outputs_of_last_run(self.exp))

    @staticmethod
    def begin(wiring: Wiring, stages: range, before: Experiment) -> None:
        """Store what the steps of a run need to know of it, and what the experiment remembered `before`."""
        write_json(wiring.exp / PLAN / _BEFORE, asdict(before))
        run = {"experiment": asdict(wiring.experiment), "plan": wiring.plan, "stages": [stages.start, stages.stop]}
        write_json(wiring.exp / PLAN / _RUN, run)
        (wiring.exp / PLAN / _CHECKED).write_text("")

    @classmethod
    def current(cls, step_named: StepNamed) -> Run | None:
        """None for a step that is run by hand."""
        if not (os.environ.get("VCSVM_EXP") and os.environ.get("VCSVM_STAGE")):
            return None
        exp = Path(os.environ["VCSVM_EXP"])
        run = read_json(exp / PLAN / _RUN)
        experiment = Experiment(**run["experiment"])
        wiring = Wiring(exp, experiment, run["plan"], Script(Path(experiment.script)))
        return cls(wiring, step_named, range(*run["stages"]))

    def require(self, folders: Iterable[Path]) -> None:
        """A run that is refused at its first step leaves the experiment the options that it had."""
        before = self.exp / PLAN / _BEFORE
        try:
            super().require(folders)
        except UserError:
            if before.exists():
                before.replace(self.exp / FILE)
            raise
        before.unlink(missing_ok=True)

    def note_checked(self, folder: Path) -> None:
        """So that the later steps of this run need not check it again."""
        self.checked.add(folder)
        with self._checked_file.open("a") as stream:
            stream.write(json.dumps(str(folder)) + "\n")

    def _has_passed(self, origin: dict[str, Any]) -> bool:
        return origin["stage"] in self.stages and origin["stage"] <= self.stage

    def _rewiring(self, record: dict[str, Any]) -> str | None:
        """If its stage has just been run without making it, the user has taken its line out, to keep it as it is."""
        return None if record.get("origin") and self._has_passed(record["origin"]) else super()._rewiring(record)

    def _first_unfinished_stage(self) -> int:
        stages = sorted(self.wiring.script.stages)
        for stage in stages:
            file = self.exp / FINISHED / str(stage)
            if stage < self.stage and not (file.exists() and file.read_text().strip() == self.wiring.digest_of(stage)):
                return stage
        return stages[0]

    def _without_record(self, folder: Path, problems: list[tuple[int, OutOfDate]]) -> bool:
        is_users = folder.is_relative_to(self.wiring.experiment.data)
        if folder.exists() or is_users or self.stages.start <= min(self.wiring.script.stages):
            return True
        stage = self._first_unfinished_stage()
        problems.append((stage, OutOfDate(folder, "it has not been made", stage)))
        return False

    def _staleness(self, step: Step) -> str | None:
        return step.staleness()

    def _accept(self, folder: Path, record: dict[str, Any], step: Step | None, stage: int) -> None:
        if step is None:
            require_same_sources(folder, record, stage)
        else:
            if step.origin and self._has_passed(step.origin):
                step.origin = self.wiring.origin(stage, folder, step.takes_lists, step.arguments.conf)
            step.refresh()
        self.note_checked(folder)
