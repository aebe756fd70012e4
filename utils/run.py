#!/usr/bin/env python3
"""Run jobs on this machine, called like Kaldi's run.pl. The command is run as it is, without a shell."""

import _environment  # noqa: F401

from vcsvm.errors import run_program
from vcsvm.jobs.call import parse_call
from vcsvm.jobs.local import run_locally

if __name__ == "__main__":
    run_program(lambda: run_locally(parse_call(__doc__)))
