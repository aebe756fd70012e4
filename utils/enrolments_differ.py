#!/usr/bin/env python3
"""Succeed if the models of these score dirs do not all have the same number of enrolment utterances."""

import argparse
import sys
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.dirs.records import INDEX
from vcsvm.dirs.scores import ScoreDir, enrolments_differ
from vcsvm.errors import run_program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, nargs="+", metavar="SCORES")
    finished = [ScoreDir(folder) for folder in parser.parse_args().scores if (folder / INDEX).exists()]
    sys.exit(not enrolments_differ(finished))


if __name__ == "__main__":
    run_program(main)
