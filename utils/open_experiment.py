#!/usr/bin/env python3
"""For utils/experiment.sh: upgrade an experiment of an earlier format, remember its options, and write the plan."""

import json
import os
import shutil
import sys
from pathlib import Path

import _environment  # noqa: F401
from _upgrade import UPGRADING, upgrade

from vcsvm.errors import run_program
from vcsvm.experiment import FORMAT, Experiment
from vcsvm.finished import note_whole_run
from vcsvm.origin import Wiring
from vcsvm.plan import plan_of
from vcsvm.reruns import PLAN, Run
from vcsvm.script import Script
from vcsvm.step import Step


def check_data(experiment: Experiment) -> None:
    check = Step.named("check_data")
    assert check
    words = [f"--root={experiment.workdir}", *(f"--conf={layer}" for layer in experiment.layers[1:])]
    check(check.parse([*words, f"--systems={experiment.systems}", experiment.data])).run()


def stages_to_pass(wiring: Wiring, stages: range, reuses: bool) -> list[int]:
    """Stages that are left out, but whose steps take from --reuse, or adopt what an earlier format stored.

    A stage that the user has edited is never among them, as it may hold any command.
    """
    left_out = [stage for stage in wiring.script.stages if stage not in stages and not wiring.script.edit_of(stage)]
    if (wiring.exp / UPGRADING).exists():
        return left_out
    return [stage for stage in left_out if stage < stages.start] if reuses else []


def write_plan(wiring: Wiring, stages: range, reuses: bool) -> None:
    """One file for each entry, with a word on each line."""
    entries = wiring.plan | {f"digest_of/{stage}": [wiring.digest_of(stage)] for stage in wiring.script.stages}
    entries["stages_to_pass"] = [str(stage) for stage in stages_to_pass(wiring, stages, reuses)]
    entries["last_stage"] = [str(max(wiring.script.stages, default=0))]
    folder = wiring.exp / PLAN
    shutil.rmtree(folder, ignore_errors=True)
    for name, words in entries.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode("".join(f"{word}\n" for word in words)))


def main() -> None:
    exp, stages = Path(sys.argv[1]), range(int(sys.argv[2]), int(sys.argv[3]) + 1)
    experiment, remembered = Experiment(**json.loads(sys.argv[4])), Experiment.read(exp)
    if 0 in stages and experiment.prepares_data:
        experiment.prepared = experiment.preparation()
    if stages.stop == 1:  # Only the data was asked for.
        if experiment.prepares_data or not remembered.data:
            experiment.write(exp)
        return

    if 1 not in stages and remembered.data != experiment.data:
        check_data(experiment)
    wiring = Wiring(exp, experiment, plan_of(exp, experiment), Script(Path(experiment.script)))
    if experiment.vcsvm_format < FORMAT:
        upgrade(exp, experiment.vcsvm_format, wiring.script)
        experiment.vcsvm_format = FORMAT
    write_plan(wiring, stages, reuses=any(word.startswith("--reuse=") for word in sys.argv[5:]))
    remembered.vcsvm_format, remembered.script = FORMAT, experiment.script
    Run.begin(wiring, stages, remembered)
    experiment.write(exp)
    if all(stage in stages for stage in (1, *wiring.script.stages)):
        note_whole_run(wiring)


if __name__ == "__main__":
    run_program(main)
