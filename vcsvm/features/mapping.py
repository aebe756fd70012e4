"""Feature mapping (Reynolds 2003): move each frame from its channel's GMM to a channel-independent root."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.features.transforms import every
from vcsvm.gmm.model import DiagGmm

# The channel is detected on about this many frames, spread over the utterance.
_DETECTION_FRAMES = 500


@dataclass(frozen=True)
class FeatureMapping:
    """The channel GMMs are adapted from the root, so their Gaussians correspond one to one."""

    root: DiagGmm
    channels: list[DiagGmm]

    def detect(self, speech: Iterable[Array], count: int) -> int:
        """Return the index of the most likely channel. `speech` yields pieces with `count` frames in all."""
        sample = np.concatenate(list(every(speech, max(1, count // _DETECTION_FRAMES))))
        return int(np.argmax([gmm.statistics(sample).log_likelihood for gmm in self.channels]))

    def __call__(self, frames: Array, detected: int) -> Array:
        """y = (x - μ_channel) σ_root / σ_channel + μ_root, for the top Gaussian of each frame."""
        channel = self.channels[detected]
        top = channel.top_gaussians(frames, 1)[0][:, 0]
        scale = np.sqrt(self.root.variances / channel.variances)
        return ((frames - channel.means[top]) * scale[top] + self.root.means[top]).astype(frames.dtype)
