"""Which sides of a trial in simulated scenes are distorted."""

import numpy as np

from vcsvm.arrays import Array

# Which sides of a trial are distorted: neither; one; both in one scene; both, in different scenes.
NEITHER, ONE, BOTH, DIFFERENT = range(4)


def sides_distorted(model_is: Array, test_is: Array, same_scene: Array) -> Array:
    """NEITHER, ONE, BOTH or DIFFERENT, from whether each side is distorted."""
    count = model_is.astype(np.int8) + test_is
    return np.where(count < 2, count, np.where(same_scene, np.int8(BOTH), np.int8(DIFFERENT)))
