#!/usr/bin/env python3
"""Stage 7: score dev at every sweep point, into EXP/SYSTEM/scores."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.sweep import sweep_dev

if __name__ == "__main__":
    run_step(__doc__, sweep_dev)
