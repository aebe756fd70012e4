"""MFCCs by Kaldi's algorithm."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vcsvm.arrays import Array
from vcsvm.features.filter_bank import EPSILON, FilterBank


@dataclass(frozen=True)
class MfccExtractor(FilterBank):
    """The fields are the further options of compute-mfcc-feats, and our own `mel_floor`."""

    num_ceps: int
    use_energy: bool
    energy_floor: float
    cepstral_lifter: float
    subtract_mean: bool
    mel_floor: float

    @cached_property
    def _dct(self) -> Array:
        """The (num_mel_bins, num_ceps) matrix that turns log energies into liftered cepstra."""
        order = np.arange(self.num_ceps)
        dct = np.cos(np.pi / self.num_mel_bins * np.outer(np.arange(self.num_mel_bins) + 0.5, order))
        dct *= np.sqrt(np.where(order, 2, 1) / self.num_mel_bins)
        if self.cepstral_lifter:
            dct *= 1 + self.cepstral_lifter / 2 * np.sin(np.pi * order / self.cepstral_lifter)
        return dct.astype(np.float32)

    def of_pieces(self, pieces: Iterable[Array], rng: np.random.Generator) -> Array:
        """Return (frames, num_ceps) in float32, from consecutive pieces of samples on the int16 scale."""
        parts = self.energies(pieces, rng)
        num_frames = sum(len(energy) for _, energy in parts)
        mean_mel = sum(mel.mean(axis=0) * (len(mel) / num_frames) for mel, _ in parts) if self.mel_floor else 0
        cepstra = np.empty((num_frames, self.num_ceps), np.float32)
        end = num_frames
        while parts:  # From the last part to the first, so that each is freed after use.
            mel, energy = parts.pop()
            if self.mel_floor:
                mel += np.float32(self.mel_floor) * mean_mel
            rows = cepstra[end - len(mel) : end]
            end -= len(mel)
            np.matmul(np.log(np.maximum(mel, EPSILON, out=mel), out=mel), self._dct, out=rows)
            if self.use_energy:
                rows[:, 0] = np.log(np.maximum(energy, max(EPSILON, self.energy_floor)))
        if self.subtract_mean and len(cepstra):
            cepstra -= cepstra.mean(axis=0, dtype=np.float64)
        return cepstra

    def __call__(self, samples: Array, rng: np.random.Generator) -> Array:
        return self.of_pieces([samples], rng)
