#!/usr/bin/env python3
"""Stage 6: estimate the nuisance subspace U and the speaker subspace V into EXP/SYSTEM/subspaces."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.background import train_subspaces

if __name__ == "__main__":
    run_step(__doc__, train_subspaces)
