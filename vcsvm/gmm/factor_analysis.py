"""Joint factor analysis on Baum-Welch statistics, trained by exact EM.

The whitened mean supervector of utterance h of a speaker is V y + U x_h, with y and every x_h
standard normal. With no V, x is an i-vector. The covariances stay those of the UBM, and there is
no diagonal residual term.

Shapes: n utterances, C Gaussians, D dimensions, R = speaker factors + channel factors.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from vcsvm.arrays import Array, blocks, runs, seeded
from vcsvm.threads import in_threads

_BATCH = 512
_STACK = 16  # Utterances whose posteriors are computed together, as one stack of matrices.
_KEPT_BYTES = 1 << 30  # Statistics up to this size are read only once.


class Batch(NamedTuple):
    """The statistics of some whole speakers. The utterances of each speaker are in consecutive rows."""

    counts: Array  # (n, C)
    first: Array  # (n, C, D), centred and whitened
    sizes: list[int]  # The number of utterances of each speaker.


def _inverses(matrices: Array) -> tuple[Array, float]:
    """Invert a (count, size, size) stack of positive definite matrices. Also return their summed log determinants."""
    inverses, log_determinant = np.empty_like(matrices), 0.0
    if not matrices.size:
        return inverses, 0.0
    cholesky, invert = scipy.linalg.get_lapack_funcs(("potrf", "trtri"), (matrices,))
    for number, matrix in enumerate(matrices):
        factor, failed = cholesky(matrix.T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("a posterior precision is not positive definite")
        log_determinant += 2 * float(np.log(factor.diagonal(), dtype=np.float64).sum())
        inverse_factor = invert(factor, lower=True, overwrite_c=True)[0]
        inverses[number] = inverse_factor.T @ inverse_factor
    return inverses, log_determinant


def _solution(matrix: Array, right: Array) -> Array:
    """As numpy.linalg.solve, for one positive definite matrix."""
    return scipy.linalg.cho_solve(
        scipy.linalg.cho_factor(matrix.T, lower=True, check_finite=False), right, check_finite=False
    )


def _add_product(total: Array, left: Array, right: Array) -> None:
    """total += left.T @ right, in pieces that are added while they are in the cache."""

    def add(piece: tuple[slice, ...]) -> None:
        total[piece] += left[:, piece[0]].T @ right[:, piece[1]]

    in_threads(add, product(*(blocks(size, 1024) for size in total.shape)))


@dataclass(frozen=True)
class FactorModel:
    loadings: Array  # (C, D, R): V, then U. Its dtype is that of the arithmetic on each utterance.
    speaker_rank: int

    @classmethod
    def random(
        cls, shape: tuple[int, ...], speaker_rank: int, channel_rank: int, rng: np.random.Generator
    ) -> FactorModel:
        rank = speaker_rank + channel_rank
        return cls(rng.standard_normal((*shape, rank), np.float32) * np.float32(0.1 / np.sqrt(rank)), speaker_rank)

    @cached_property
    def _triangle(self) -> tuple[Array, Array]:
        """Return the indices that pack a symmetric (R, R) matrix into its upper triangle, and those that unpack it.

        `matrix.take(pack)` is a vector of R (R + 1) / 2 values, and `vector.take(unpack)` is the matrix again.
        """
        rank = self.loadings.shape[2]
        rows, columns = np.triu_indices(rank)
        unpack = np.empty((rank, rank), np.intp)
        unpack[rows, columns] = unpack[columns, rows] = np.arange(len(rows))
        return rows * rank + columns, unpack

    @cached_property
    def _grams(self) -> Array:
        """(C, packed R x R): WᵀW for the (D, R) loadings W of each Gaussian."""
        pack, _ = self._triangle
        return np.stack(in_threads(lambda block: (block.T @ block).take(pack), self.loadings))

    def _speaker_posteriors(self, packed: Array, linear: Array, sizes: Sequence[int], means: Array) -> float:
        """The joint posterior of each speaker's y and all its x_h, by eliminating the x_h.

        Fills `means` (n, R), and replaces the `packed` precisions by the second moments. Returns the log-likelihood,
        minus that under the UBM.
        """
        pack, unpack = self._triangle
        y = slice(self.speaker_rank)  # The speaker factors.
        x = slice(self.speaker_rank, None)  # The channel factors.
        precision = packed.take(unpack, axis=1)  # (n, R, R)
        speaker = np.repeat(np.arange(len(sizes)), sizes)  # (n,): the speaker of each utterance.
        membership = (np.arange(len(sizes))[:, None] == speaker).astype(packed.dtype)  # (speakers, n), of 0 and 1.
        np.einsum("nii->ni", precision)[:, x] += 1  # The prior of x adds 1 to the diagonal.
        covariance, log_determinant = _inverses(precision[:, x, x])
        gain = covariance @ precision[:, x, y]
        precision_y = np.tensordot(membership, precision[:, y, y] - precision[:, y, x] @ gain, 1)
        covariance_y, log_determinant_y = _inverses(precision_y + np.eye(self.speaker_rank))
        linear_y = membership @ (linear[:, y] - np.vecmat(linear[:, x], gain))
        means[:, y] = np.matvec(covariance_y, linear_y)[speaker]
        means[:, x] = np.matvec(covariance, linear[:, x]) - np.matvec(gain, means[:, y])
        moments = np.multiply(means[:, :, None], means[:, None], out=precision)
        moments[:, x, x] += covariance
        if self.speaker_rank:
            covariance_y = covariance_y.astype(packed.dtype)[speaker]
            cross = covariance_y @ gain.mT.copy()
            moments[:, y, y] += covariance_y
            moments[:, y, x] -= cross
            moments[:, x, x] += gain @ cross
        moments.reshape(len(packed), -1).take(pack, axis=1, out=packed, mode="clip")
        return (float(np.sum(linear * means, dtype=np.float64)) - log_determinant - log_determinant_y) / 2

    def _natural(self, counts: Array, first: Array) -> tuple[Array, Array]:
        """Return the natural parameters of each utterance's likelihood: the packed precision and the linear term."""
        dtype = self.loadings.dtype
        flat = self.loadings.reshape(-1, self.loadings.shape[2])  # (C D, R)
        return np.asarray(counts, dtype) @ self._grams, np.asarray(first, dtype).reshape(len(counts), -1) @ flat

    def _posteriors(self, batch: Batch) -> tuple[Array, Array, float]:
        """Return the factors' (n, R) posterior means, their packed second moments, and the batch's objective."""
        packed, linear = self._natural(batch.counts, batch.first)
        means = np.empty_like(linear)

        def solve(stack: tuple[int, list[int]]) -> float:
            first_row, sizes = stack
            rows = slice(first_row, first_row + sum(sizes))
            return self._speaker_posteriors(packed[rows], linear[rows], sizes, means[rows])

        stacks, start = [], 0
        for sizes in runs(batch.sizes, int, _STACK):
            stacks.append((start, sizes))
            start += sum(sizes)
        objective = sum(in_threads(solve, stacks))
        return means, packed, objective

    def extract(self, counts: Array, first: Array) -> Array:
        """Each utterance's speaker factors, estimated jointly with its channel factors; or its i-vector."""
        packed, linear = self._natural(counts, first)

        def solve(row: int) -> Array:  # For one utterance, y and x are a single latent vector.
            precision = packed[row].take(self._triangle[1]) + np.eye(linear.shape[1])
            factors = _solution(precision, linear[row])
            return factors[: self.speaker_rank] if self.speaker_rank else factors

        return np.stack(in_threads(solve, range(len(counts))))

    def expect(self, batches: Iterable[Batch]) -> FactorStatistics:
        """The E-step."""
        gaussians, dimension, rank = self.loadings.shape
        size = len(self._triangle[0])
        total = FactorStatistics(
            np.zeros((gaussians, size)), np.zeros((gaussians * dimension, rank)), np.zeros((2, size))
        )
        for batch in batches:
            means, moments, objective = self._posteriors(batch)
            _add_product(total.weighted_moments, batch.counts.astype(moments.dtype), moments)
            _add_product(total.correlation, batch.first.reshape(len(means), -1), means)
            last_of_speaker = np.bincount(np.cumsum(batch.sizes) - 1)  # (n,): 1 for one utterance of each speaker.
            counted = np.stack([last_of_speaker, np.ones(len(means))], dtype=moments.dtype)
            total.moments += counted @ moments
            total.speakers += len(batch.sizes)
            total.utterances += len(means)
            total.objective += objective
        return total

    def maximise(self, stats: FactorStatistics) -> FactorModel:
        """The M-step, then the minimum-divergence step that folds the factors' covariances into the loadings.

        That includes the regression of x on y; without it, EM takes hundreds of passes to get U out of V.
        """
        unpack, rank = self._triangle[1], self.speaker_rank
        root = np.linalg.cholesky(stats.moments[1].take(unpack) / stats.utterances)
        by_speaker = np.linalg.cholesky(stats.moments[0].take(unpack)[:rank, :rank] / stats.speakers)
        root[:, :rank] = root[:, :rank] @ np.linalg.solve(root[:rank, :rank], by_speaker)
        loadings = np.empty_like(self.loadings)
        correlations = stats.correlation.reshape(self.loadings.shape)
        ridge = 1e-6 * np.eye(len(unpack))  # Gives an empty Gaussian zero loadings.

        def solve(k: int) -> None:
            moments = stats.weighted_moments[k].take(unpack) + ridge
            loadings[k] = _solution(moments, correlations[k].T).T @ root

        in_threads(solve, range(len(loadings)))
        return FactorModel(loadings, rank)


@dataclass
class FactorStatistics:
    weighted_moments: Array  # (C, packed R x R): Σ_h N_hk E[z zᵀ]
    correlation: Array  # (C D, R): Σ_h f_h E[z]ᵀ
    moments: Array  # (2, packed R x R): E[z zᵀ] summed over speakers, and over utterances
    speakers: int = 0
    utterances: int = 0
    objective: float = 0.0  # The log-likelihood of the statistics, minus that under the UBM.


def _batches(read: Callable[[list[str]], tuple[Array, Array]], groups: Sequence[list[str]]) -> Iterator[Batch]:
    for speakers in runs(groups, len, _BATCH):
        counts, first = read([utterance for utterances in speakers for utterance in utterances])
        yield Batch(counts, first, [len(utterances) for utterances in speakers])


def train_factor_model(
    read: Callable[[list[str]], tuple[Array, Array]],
    groups: Sequence[list[str]],
    shape: tuple[int, ...],
    ranks: tuple[int, int],
    passes: int,
) -> dict[str, Array]:
    """EM from a seeded start. `read` gives the statistics of some utterances, and each group is one speaker's."""
    model = FactorModel.random(shape, *ranks, seeded("factors"))
    statistics_bytes = 4 * shape[0] * shape[1] * sum(map(len, groups))
    kept = list(_batches(read, groups)) if statistics_bytes <= _KEPT_BYTES else None
    history = []
    for _ in range(passes):
        expected = model.expect(kept or _batches(read, groups))
        history.append(expected.objective / expected.utterances)
        model = model.maximise(expected)
    return {"loadings": model.loadings, "speaker_rank": np.array(model.speaker_rank), "objective": np.array(history)}
