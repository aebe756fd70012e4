#!/usr/bin/env python3
"""Stage 0: write the recipe's data directories."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.prepare import prepare_data

if __name__ == "__main__":
    run_step(__doc__, prepare_data, checked=False)
