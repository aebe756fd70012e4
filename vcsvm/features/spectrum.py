"""The spectra of many frames, by Cooley and Tukey's method in two rounds of matrix products.

That takes a quarter of the arithmetic of one product with the DFT matrix, and is faster than a library's FFT.
"""

import math

import numpy as np

from vcsvm.arrays import Array


class Spectrum:
    def __init__(self, window: Array, size: int) -> None:
        """For a DFT of `size` points. `bins` says which bin each row of a result is, and is -1 for an idle row."""
        self.phases = phases = math.gcd(size, 8)
        period, taps = size // phases, np.pad(window, (0, -len(window) % phases)).reshape(-1, phases)
        self.length, low = taps.size, np.arange(period // 2 + 1)
        # First each phase, which is every eighth sample, gets a short DFT. Of real samples, half of that is enough.
        short = np.exp(-2j * np.pi * np.outer(low, np.arange(len(taps))) / period)
        self._first = (np.vstack([short.real, short.imag]) * taps.T[:, None]).astype(np.float32)
        # Then each of those values, or its conjugate, goes into the bins that lie a whole period apart.
        bins, second = np.full((len(low), phases), -1), np.zeros((len(low), phases, phases, 2), complex)
        for k in range(size // 2):
            own, sign = (k % period, 1) if k % period < len(low) else (period - k % period, -1)
            bins[own, row := bins[own].argmin()] = k
            second[own, row] = np.outer(np.exp(-2j * np.pi * k * np.arange(phases) / size), [1, sign * 1j])
        self._second = np.stack([second.real, second.imag]).astype(np.float32).reshape(2, len(low), phases, -1)
        self.bins = bins.ravel()

    def __call__(self, frames: Array) -> Array:
        """(2, bins, n) real and imaginary parts, from (length, n) float32 frames: the window's, rounded up."""
        count = frames.shape[1]
        short = self._first @ frames.reshape(-1, self.phases, count).transpose(1, 0, 2)
        parts = self._second @ short.reshape(2 * self.phases, -1, count).transpose(1, 0, 2)
        return parts.reshape(2, -1, count)
