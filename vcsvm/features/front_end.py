"""From stored cepstra and VAD decisions to the frames that a GMM sees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import starmap

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.features.mapping import FeatureMapping
from vcsvm.features.transforms import add_deltas, normalise, normalise_sliding, rasta

_PIECE = 1 << 16  # Frames: eleven minutes.
_RASTA_MEMORY = 2000  # Frames, after which its pole has left 3e-18 of an input.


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

    def _filtered(self, cepstra: Array, mean: Array | None, start: int, stop: int) -> Array:
        """Some frames after RASTA and deltas, as they would be in the whole."""
        reach = self.delta_order * self.delta_window + _RASTA_MEMORY * self.rasta
        frames, before = cepstra[max(0, start - reach) : stop + reach], min(start, reach)
        frames = add_deltas(rasta(frames, mean) if self.rasta else frames, self.delta_order, self.delta_window)
        return frames[before : before + stop - start]

    def pieces(self, cepstra: Array, voiced: Array) -> Iterator[Array]:
        """The speech frames, from (frames, cepstra) and a boolean (frames,) with some speech in it.

        Only a piece is held at a time, and one that is needed twice is computed twice, unless it is the only one.
        """
        cepstra, count, variance = cepstra[:, int(self.drop_c0) :], int(voiced.sum()), self.norm == "mean-variance"
        filtered = lru_cache(1)(partial(self._filtered, cepstra, cepstra.mean(axis=0) if self.rasta else None))
        parts = [(part.start, part.stop) for part in blocks(len(cepstra), _PIECE) if voiced[part].any()]
        channel = self.mapping.detect((filtered(a, b)[voiced[a:b]] for a, b in parts), count) if self.mapping else 0

        def mapped(start: int, stop: int) -> Array:
            return self.mapping(filtered(start, stop), channel) if self.mapping else filtered(start, stop)

        speech = lru_cache(1)(lambda start, stop: mapped(start, stop)[voiced[start:stop]])
        if self.norm == "none":
            yield from starmap(speech, parts)
        elif window := self.norm_window:
            for start, stop in parts:
                first, wanted = max(0, start - window), start + np.flatnonzero(voiced[start:stop])
                frames = mapped(first, min(stop + window, len(cepstra)))
                yield normalise_sliding(frames, window, variance, wanted - first)
        else:
            yield from normalise(lambda: starmap(speech, parts), count, variance)

    def __call__(self, cepstra: Array, voiced: Array) -> Array:
        """The same as one (speech frames, dimension) matrix."""
        return np.concatenate([*self.pieces(cepstra, voiced)])
