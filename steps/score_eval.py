#!/usr/bin/env python3
"""Stage 8: score the eval sets at each method's best dev point, and at the pinned points."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.sweep import score_eval

if __name__ == "__main__":
    run_step(__doc__, score_eval)
