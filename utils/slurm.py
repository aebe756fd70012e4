#!/usr/bin/env python3
"""Run jobs as a Slurm job array, called like Kaldi's slurm.pl. Site options come from cluster.conf."""

import os
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.conf.schema import Cluster
from vcsvm.conf.settings import read_section
from vcsvm.errors import Problems, run_program
from vcsvm.jobs.call import parse_call
from vcsvm.jobs.slurm import run_on_slurm


def main() -> None:
    call, problems = parse_call(__doc__), Problems()
    layers = os.environ.get("VCSVM_CONF_LAYERS", f"{os.environ['VCSVM_ROOT']}/conf").splitlines()
    site = read_section(Cluster, [Path(layer) / "cluster.conf" for layer in layers], problems)
    problems.stop_if_any()
    run_on_slurm(call, site)


if __name__ == "__main__":
    run_program(main)
