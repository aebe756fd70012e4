#!/usr/bin/env python3
"""Stage 4: compute Baum-Welch statistics and supervectors into EXP/gsv/vectors."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.vectors import extract_vectors

if __name__ == "__main__":
    run_step(__doc__, extract_vectors)
