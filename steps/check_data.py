#!/usr/bin/env python3
"""Stage 1: report all problems of the data and the settings."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.check import check_data

if __name__ == "__main__":
    run_step(__doc__, check_data, checked=False)
