"""Mel filter banks by Kaldi's algorithm, on blocks of frames that stay in cache. The MFCCs are made from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from vcsvm.arrays import Array, blocks, seeded

EPSILON = float(np.finfo(np.float32).eps)
_BLOCK = 256  # Frames that are transformed at a time.
_HELD = 1 << 22  # About so many samples are collected before they are cut into frames.


def _joined(first: Array, second: Array) -> Array:
    return np.concatenate([first, second]) if len(first) else second


def _mel(hertz: Array | float) -> Array:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


@dataclass(frozen=True)
class FilterBank:
    """The fields are options of compute-fbank-feats."""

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
    raw_energy: bool

    @classmethod
    def of(cls, options: object) -> Self:
        """Build an extractor from any object that has these fields as attributes."""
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
    def _window(self) -> Array:
        angle = 2 * np.pi * np.arange(self.length) / (self.length - 1)
        hann = 0.5 - 0.5 * np.cos(angle)
        return {
            "povey": hann**0.85,
            "hamming": 0.54 - 0.46 * np.cos(angle),
            "hanning": hann,
            "sine": np.sin(angle / 2),
            "blackman": self.blackman_coeff - 0.5 * np.cos(angle) + (0.5 - self.blackman_coeff) * np.cos(2 * angle),
            "rectangular": np.ones(self.length),
        }[self.window_type]

    @cached_property
    def filters(self) -> Array:
        """(DFT bins, num_mel_bins) triangles, evenly spaced in mel."""
        high = self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq
        edges = np.linspace(_mel(self.low_freq), _mel(high), self.num_mel_bins + 2)
        mel = _mel(np.arange(self._padded // 2) * self.sample_frequency / self._padded)[:, None]
        return np.maximum(0, np.minimum(mel - edges[:-2], edges[2:] - mel) / (edges[1] - edges[0]))

    @cached_property
    def _noise(self) -> Array:
        """Dither is looked up here by 16 random bits, which is several times faster than drawing each value."""
        half = self.dither * seeded("dither").standard_normal(1 << 15)
        return np.concatenate([half, -half]).astype(np.float32)

    def _dithered(self, pieces: Iterable[Array], rng: np.random.Generator) -> Iterator[Array]:
        """Dither is drawn once for each sample, where Kaldi draws anew for each frame that holds it."""
        spare = np.zeros(0, "<u2")  # Random 16-bit numbers that were drawn and not yet used.
        for piece in pieces:
            draws = max(0, len(piece) - len(spare)) // 4 + 1  # Each has 64 bits.
            bits = _joined(spare, rng.bit_generator.random_raw(draws).view("<u2"))
            noise = self._noise.take(bits[: len(piece)])
            spare = bits[len(piece) :]
            yield np.add(noise, piece, out=noise)

    def _mirrored(self, pieces: Iterable[Array]) -> Iterator[Array]:
        """Extend the samples at both ends by reflection, to give the frames of Kaldi's --snip-edges=false."""
        padding = self.length + self.shift  # More than either end needs. The surplus is cut off.
        skipped = padding + self.shift // 2 - self.length // 2  # The surplus at the start.
        before, first = padding, skipped  # Both are 0 once the start has been yielded.
        held = np.zeros(0, np.float32)
        total = 0
        for piece in pieces:
            held = _joined(held, piece)
            total += len(piece)
            if len(held) > 4 * padding:
                yield np.pad(held[:-padding], (before, 0), mode="symmetric")[first:]
                held = held[-padding:]
                before, first = 0, 0
        num_frames = (total + self.shift // 2) // self.shift
        if num_frames:
            surplus = total + 2 * padding - skipped - (num_frames - 1) * self.shift - self.length
            last = np.pad(held, (before, padding), mode="symmetric")[first:]
            yield last[: len(last) - surplus]

    def _runs(self, pieces: Iterable[Array]) -> Iterator[Array]:
        """Regroup the samples into runs that overlap just so much that each frame is whole in exactly one run."""
        held = np.zeros(0, np.float32)
        for piece in pieces:
            held = _joined(held, piece)
            if len(held) > _HELD + self.length + _BLOCK * self.shift:
                count = (len(held) - self.length) // self.shift // _BLOCK * _BLOCK
                yield held[: (count - 1) * self.shift + self.length]
                held = held[count * self.shift :]
        if len(held) >= self.length:
            yield held

    def _energies(self, samples: Array) -> tuple[Array, Array]:
        """The (frames, num_mel_bins) energies of the mel filters, and the (frames,) energies of the frames."""
        all_frames = sliding_window_view(samples, self.length)[:: self.shift]
        window, filters = self._window.astype(np.float32), self.filters.astype(np.float32)
        mel, energy = np.empty((len(all_frames), self.num_mel_bins), np.float32), np.empty(len(all_frames), np.float32)
        for part in blocks(len(all_frames), _BLOCK):
            frames = all_frames[part]
            if self.remove_dc_offset:
                frames = frames - np.einsum("ij->i", frames)[:, None] / self.length
            previous = np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
            windowed = (frames - np.float32(self.preemphasis_coefficient) * previous) * window
            measured = frames if self.raw_energy else windowed
            energy[part] = np.vecdot(measured, measured)
            spectrum = scipy.fft.rfft(windowed, self._padded)[:, : len(filters)]
            mel[part] = (spectrum.real**2 + spectrum.imag**2) @ filters
        return mel, energy

    def energies(self, pieces: Iterable[Array], rng: np.random.Generator) -> list[tuple[Array, Array]]:
        """For each run of frames, the energies of the mel filters and of the frames. `rng` draws the dither.

        `pieces` are consecutive samples. Those of a long recording are never all in memory.
        """
        pieces = (np.asarray(piece, np.float32) for piece in pieces if len(piece))
        if self.dither:
            pieces = self._dithered(pieces, rng)
        if not self.snip_edges:
            pieces = self._mirrored(pieces)
        return list(map(self._energies, self._runs(pieces)))

    def log_mel(self, samples: Array, rng: np.random.Generator) -> Array:
        """The (frames, num_mel_bins) log energies, in float32. The samples must fill at least one frame."""
        mel = np.concatenate([mel for mel, _ in self.energies([samples], rng)])
        return np.log(np.maximum(mel, EPSILON))
