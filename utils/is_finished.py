#!/usr/bin/env python3
"""For utils/experiment.sh: if a run of all stages would find nothing to do, print the results. Else exit with 1."""

import json
import sys
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.errors import UserError, run_program
from vcsvm.experiment import Experiment
from vcsvm.finished import is_finished
from vcsvm.origin import Wiring
from vcsvm.plan import plan_of
from vcsvm.report.summary import print_summary
from vcsvm.script import Script


def main() -> None:
    exp, experiment = Path(sys.argv[1]), Experiment(**json.loads(sys.argv[2]))
    try:
        if experiment.prepares_data:
            experiment.prepared = experiment.preparation()
        wiring = Wiring(exp, experiment, plan_of(exp, experiment), Script(Path(experiment.script)))
    except UserError, OSError:  # Stage 1 lists all that is wrong.
        sys.exit(1)
    if not is_finished(wiring):
        sys.exit(1)
    print(f"{exp}: all stages are up to date")
    print_summary(exp / "report")


if __name__ == "__main__":
    run_program(main)
