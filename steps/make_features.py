#!/usr/bin/env python3
"""Stage 2: compute MFCCs and VAD decisions into EXP/mfcc and EXP/vad."""

import _environment  # noqa: F401

from vcsvm.recipe.step import run_step
from vcsvm.stages.features import make_features

if __name__ == "__main__":
    run_step(__doc__, make_features)
