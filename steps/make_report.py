#!/usr/bin/env python3
"""Stage 9: write tables, figures and the report into EXP/report."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.report import make_report

if __name__ == "__main__":
    run_step(__doc__, make_report)
