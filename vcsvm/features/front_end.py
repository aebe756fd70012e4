"""From stored cepstra and VAD decisions to the frames that a GMM sees."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.features.mapping import FeatureMapping
from vcsvm.features.transforms import add_deltas, normalise, normalise_sliding, rasta


@dataclass(frozen=True)
class FrontEnd:
    """RASTA, deltas, feature mapping, normalisation and the choice of speech frames, in that order."""

    drop_c0: bool
    rasta: bool
    delta_order: int
    delta_window: int
    norm: str
    norm_window: int
    mapping: FeatureMapping | None = None

    def dimension(self, num_ceps: int) -> int:
        return (num_ceps - self.drop_c0) * (self.delta_order + 1)

    def __call__(self, cepstra: Array, voiced: Array) -> Array:
        """(speech frames, dimension) from (frames, cepstra) and a boolean (frames,) with some speech in it."""
        frames = cepstra[:, int(self.drop_c0) :]
        if self.rasta:
            frames = rasta(frames)
        frames = add_deltas(frames, self.delta_order, self.delta_window)
        if self.mapping:
            frames = self.mapping(frames, voiced)
        if self.norm == "none":
            return frames[voiced]
        variance = self.norm == "mean-variance"
        if self.norm_window:
            return normalise_sliding(frames, self.norm_window, variance, np.flatnonzero(voiced))
        return normalise(frames[voiced], variance)
