"""MFCCs by Kaldi's algorithm.

Pre-emphasis, window and DFT are all linear, so they are folded into one matrix, and a block of
frames costs three matrix products that stay in cache.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vcsvm.arrays import Array, blocks, seeded

_EPSILON = float(np.finfo(np.float32).eps)
_BLOCK = 512


def _mel(hertz: Array | float) -> Array:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


@dataclass(frozen=True)
class MfccExtractor:
    """The fields are the options of compute-mfcc-feats, and our own `mel_floor`."""

    sample_frequency: float
    frame_length: float
    frame_shift: float
    snip_edges: bool
    dither: float
    remove_dc_offset: bool
    preemphasis_coefficient: float
    window_type: str
    blackman_coeff: float
    round_to_power_of_two: bool
    num_mel_bins: int
    low_freq: float
    high_freq: float
    num_ceps: int
    use_energy: bool
    raw_energy: bool
    energy_floor: float
    cepstral_lifter: float
    subtract_mean: bool
    mel_floor: float

    @classmethod
    def of(cls, options: object) -> "MfccExtractor":
        """From anything with these fields."""
        return cls(**{field.name: getattr(options, field.name) for field in fields(cls)})

    @property
    def length(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_length)

    @property
    def shift(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_shift)

    @property
    def _padded(self) -> int:
        return 1 << (self.length - 1).bit_length() if self.round_to_power_of_two else self.length

    @cached_property
    def _shaping(self) -> Array:
        """(length, length): a frame times this is pre-emphasised and windowed."""
        angle = 2 * np.pi * np.arange(self.length) / (self.length - 1)
        hann = 0.5 - 0.5 * np.cos(angle)
        window = {
            "povey": hann**0.85,
            "hamming": 0.54 - 0.46 * np.cos(angle),
            "hanning": hann,
            "sine": np.sin(angle / 2),
            "blackman": self.blackman_coeff - 0.5 * np.cos(angle) + (0.5 - self.blackman_coeff) * np.cos(2 * angle),
            "rectangular": np.ones(self.length),
        }[self.window_type]
        emphasis = np.eye(self.length) - self.preemphasis_coefficient * np.eye(self.length, k=1)
        emphasis[0, 0] -= self.preemphasis_coefficient
        return emphasis * window

    @cached_property
    def filters(self) -> Array:
        """(DFT bins, num_mel_bins) triangles, evenly spaced in mel."""
        high = self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq
        edges = np.linspace(_mel(self.low_freq), _mel(high), self.num_mel_bins + 2)
        mel = _mel(np.arange(self._padded // 2) * self.sample_frequency / self._padded)[:, None]
        return np.maximum(0, np.minimum(mel - edges[:-2], edges[2:] - mel) / (edges[1] - edges[0]))

    @cached_property
    def _matrices(self) -> tuple[Array, Array, Array]:
        """Frame to real and imaginary parts, their powers to mel energies, and log energies to cepstra."""
        bins = np.flatnonzero(self.filters.any(axis=1))
        phase = 2 * np.pi * np.outer(np.arange(self.length), bins) / self._padded
        dft = self._shaping @ np.hstack([np.cos(phase), np.sin(phase)])
        order = np.arange(self.num_ceps)
        dct = np.cos(np.pi / self.num_mel_bins * np.outer(np.arange(self.num_mel_bins) + 0.5, order))
        dct *= np.sqrt(np.where(order, 2, 1) / self.num_mel_bins)
        if self.cepstral_lifter:
            dct *= 1 + self.cepstral_lifter / 2 * np.sin(np.pi * order / self.cepstral_lifter)
        return dft.T.astype(np.float32, order="C"), self.filters[bins].astype(np.float32), dct.astype(np.float32)

    @cached_property
    def _noise(self) -> Array:
        """Dither is looked up here by 16 random bits, which is several times faster than drawing each value."""
        half = self.dither * seeded("dither").standard_normal(1 << 15)
        return np.concatenate([half, -half]).astype(np.float32)

    def _frames(self, samples: Array) -> Array:
        if not self.snip_edges:
            count = (len(samples) + self.shift // 2) // self.shift
            if not count:
                return np.zeros((0, self.length), np.float32)
            padded = np.pad(samples, self.length + self.shift, mode="symmetric")
            first = self.length + self.shift + self.shift // 2 - self.length // 2
            return sliding_window_view(padded[first:], self.length)[:: self.shift][:count]
        if len(samples) < self.length:
            return np.zeros((0, self.length), np.float32)
        return sliding_window_view(samples, self.length)[:: self.shift]

    def __call__(self, samples: Array, rng: np.random.Generator) -> Array:
        """(frames, num_ceps) in float32, from samples on the int16 scale.

        Dither is drawn once for each sample, where Kaldi draws anew for each frame that holds it.
        """
        samples = np.asarray(samples, np.float32)
        if self.dither:
            noise = self._noise.take(rng.bit_generator.random_raw(len(samples) // 4 + 1).view("<u2")[: len(samples)])
            samples = np.add(noise, samples, out=noise)
        frames = self._frames(samples)
        dft, filters, dct = self._matrices
        mean = np.full(self.length, self.remove_dc_offset / self.length, np.float32)
        mel = np.empty((len(frames), self.num_mel_bins), np.float32)
        energy = np.empty(len(frames), np.float32)
        for part in blocks(len(frames), _BLOCK):
            block = frames[part].copy()
            block -= (block @ mean)[:, None]
            measured = block if self.raw_energy else block @ self._shaping
            energy[part] = np.vecdot(measured, measured)
            spectrum = dft @ block.T
            np.square(spectrum, out=spectrum)
            power = np.add(spectrum[: len(filters)], spectrum[len(filters) :], out=spectrum[: len(filters)])
            np.matmul(power.T, filters, out=mel[part])
        if self.mel_floor and len(mel):
            mel += np.float32(self.mel_floor) * mel.mean(axis=0)
        cepstra = np.log(np.maximum(mel, _EPSILON, out=mel), out=mel) @ dct
        if self.use_energy:
            cepstra[:, 0] = np.log(np.maximum(energy, max(_EPSILON, self.energy_floor)))
        if self.subtract_mean and len(cepstra):
            cepstra -= cepstra.mean(axis=0, dtype=np.float64)
        return cepstra
