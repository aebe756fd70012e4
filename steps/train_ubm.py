#!/usr/bin/env python3
"""Stage 3: train the UBM, or adopt the user's, as EXP/ubm/final.dubm."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.ubm import train_ubm

if __name__ == "__main__":
    run_step(__doc__, train_ubm)
