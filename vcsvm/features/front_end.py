"""From stored cepstra and VAD decisions to the frames that a GMM sees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import starmap

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.features.mapping import FeatureMapping
from vcsvm.features.transforms import add_deltas, normalise, normalise_sliding, rasta

_PIECE = 1 << 16  # Frames that are processed at a time: eleven minutes.
_RASTA_MEMORY = 2000  # After so many frames, the RASTA filter's response to an input has fallen to 3e-18.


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
        static = num_ceps - 1 if self.drop_c0 else num_ceps
        return static * (self.delta_order + 1)

    def _filtered(self, cepstra: Array, mean: Array | None, start: int, stop: int) -> Array:
        """Return frames [start:stop] after RASTA and deltas, with the values that filtering all frames would give."""
        context = self.delta_order * self.delta_window
        if self.rasta:
            context += _RASTA_MEMORY
        frames = cepstra[max(0, start - context) : stop + context]
        if self.rasta:
            frames = rasta(frames, mean)
        frames = add_deltas(frames, self.delta_order, self.delta_window)
        before = min(start, context)
        return frames[before : before + stop - start]

    def pieces(self, cepstra: Array, voiced: Array) -> Iterator[Array]:
        """Yield the speech frames in (frames, dimension) pieces.

        `cepstra` is (frames, cepstra), and `voiced` is a boolean (frames,) that is true somewhere. Only the latest
        piece is kept in memory, so a long recording's pieces are computed again for each pass over them.
        """
        if self.drop_c0:
            cepstra = cepstra[:, 1:]
        count = int(voiced.sum())
        variance = self.norm == "mean-variance"
        mean = cepstra.mean(axis=0) if self.rasta else None
        parts = [(part.start, part.stop) for part in blocks(len(cepstra), _PIECE) if voiced[part].any()]
        filtered = lru_cache(maxsize=1)(partial(self._filtered, cepstra, mean))
        channel = 0
        if self.mapping:
            channel = self.mapping.detect((filtered(start, stop)[voiced[start:stop]] for start, stop in parts), count)

        def mapped(start: int, stop: int) -> Array:
            return self.mapping(filtered(start, stop), channel) if self.mapping else filtered(start, stop)

        @lru_cache(maxsize=1)
        def speech(start: int, stop: int) -> Array:
            return mapped(start, stop)[voiced[start:stop]]

        if self.norm == "none":
            yield from starmap(speech, parts)
        elif window := self.norm_window:
            for start, stop in parts:
                first = max(0, start - window)
                frames = mapped(first, min(stop + window, len(cepstra)))
                wanted = start + np.flatnonzero(voiced[start:stop])
                yield normalise_sliding(frames, window, variance, wanted - first)
        else:
            yield from normalise(lambda: starmap(speech, parts), count, variance)

    def __call__(self, cepstra: Array, voiced: Array) -> Array:
        """Return all of `pieces` as one (speech frames, dimension) matrix."""
        return np.concatenate(list(self.pieces(cepstra, voiced)))
