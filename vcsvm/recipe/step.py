"""The command line that all of steps/ share."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from vcsvm.conf.schema import SYSTEMS
from vcsvm.errors import run_program
from vcsvm.jobs.machine import THREAD_VARIABLES, cores, exit_with_parent
from vcsvm.recipe.experiment import LOCAL_CMD, Experiment, Memory, lock


def with_dashes(words: Sequence[str]) -> list[str]:
    """Options may be spelt with underscores."""
    parts = (word.partition("=") if word.startswith("--") else ("", "", word) for word in words)
    return [name.replace("_", "-") + sign + value for name, sign, value in parts]


def positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", metavar="DIR", help="holds the Kaldi data directories train, dev and eval")
    parser.add_argument("--conf", metavar="DIR", help="overrides conf/ key by key")
    parser.add_argument("--systems", metavar="LIST", help=f"any of {','.join(SYSTEMS)}")
    parser.add_argument("--nj", type=positive, metavar="N", help="parallel jobs (default: one for each core)")
    parser.add_argument("--cmd", default=LOCAL_CMD, help="the launcher of the jobs, such as utils/slurm.py")


def run_step(description: str | None, work: Callable[[Experiment], None], checked: bool = True) -> None:
    """Parse a step's command line, and do its `work` with the experiment locked.

    If `checked`, faulty settings or stale data stop it first. Stage 0 comes before those, and stage 1 reports them.
    """

    def main() -> None:
        parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
        add_common_options(parser)
        parser.add_argument("exp", metavar="EXP", help="the experiment; it remembers --data, --conf and --systems")
        options = parser.parse_args(with_dashes(sys.argv[1:]))
        exp = Path(os.path.abspath(options.exp))
        if os.environ.get("VCSVM_LOCKED") == str(exp):
            exit_with_parent()
        else:
            lock(exp / ".lock", exp)
        if (options.data, options.conf, options.systems) != (None, None, None):
            memory = Memory.read(exp)
            memory.take(options.data, options.conf, options.systems)
            memory.write(exp)
        experiment = Experiment(exp, options.nj, options.cmd)
        threads = min(experiment.launcher.nj, cores())
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
        threadpool_limits(threads)
        if checked:
            experiment.settings.problems.stop_if_any()
            experiment.require_prepared()
        work(experiment)

    run_program(main)
