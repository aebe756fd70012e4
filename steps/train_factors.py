#!/usr/bin/env python3
"""Stage 5: train JFA or total variability, and extract factors into EXP/SYSTEM/vectors."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.factors import train_factors

if __name__ == "__main__":
    run_step(__doc__, train_factors)
