"""Joint factor analysis on Baum-Welch statistics, trained by exact EM.

The whitened mean supervector of utterance h of a speaker is V y + U x_h, with y and every x_h
standard normal. With no V, x is an i-vector. The covariances stay those of the UBM, and there is
no diagonal residual term.

Shapes: n utterances, C Gaussians, D dimensions, R = speaker factors + channel factors.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, get_lapack_funcs

from vcsvm.arrays import Array, seeded
from vcsvm.threads import in_threads

_BATCH = 512


class Batch(NamedTuple):
    """Utterances, with those of one speaker together and none of them in another batch."""

    counts: Array  # (n, C)
    first: Array  # (n, C, D), centred and whitened
    sizes: list[int]  # The number of utterances of each speaker.


def _factorised(matrix: Array) -> tuple[Array, float]:
    """The lower Cholesky factor and the log determinant of a positive definite matrix, which is overwritten."""
    factor, _ = get_lapack_funcs("potrf", [matrix])(matrix.T, lower=True, overwrite_a=True)
    return factor, 2 * float(np.log(factor.diagonal()).sum(dtype=np.float64))


def _inverse(matrix: Array) -> tuple[Array, float]:
    """The same with its inverse."""
    if not matrix.size:
        return matrix, 0.0
    factor, log_determinant = _factorised(matrix)
    root, _ = get_lapack_funcs("trtri", [factor])(factor, lower=True, overwrite_c=True)
    return root.T @ root, log_determinant


@dataclass(frozen=True)
class FactorModel:
    loadings: Array  # (C, D, R): V, then U. Its dtype is that of the arithmetic on each utterance.
    speaker_rank: int

    @classmethod
    def random(
        cls, shape: tuple[int, ...], speaker_rank: int, channel_rank: int, rng: np.random.Generator
    ) -> "FactorModel":
        rank = speaker_rank + channel_rank
        return cls(rng.standard_normal((*shape, rank), np.float32) * np.float32(0.1 / np.sqrt(rank)), speaker_rank)

    @cached_property
    def _triangle(self) -> tuple[Array, Array]:
        """Flat indices that pack a symmetric (R, R) matrix into its upper triangle, and (R, R) ones that unpack it."""
        rank = self.loadings.shape[2]
        rows, columns = np.triu_indices(rank)
        unpack = np.empty((rank, rank), np.intp)
        unpack[rows, columns] = unpack[columns, rows] = np.arange(len(rows))
        return rows * rank + columns, unpack

    @cached_property
    def _grams(self) -> Array:
        return np.stack([(block.T @ block).take(self._triangle[0]) for block in self.loadings])

    def _precision(self, packed: Array) -> Array:
        """That of one utterance's y and x. The prior of y is left out, as it counts once for a speaker."""
        precision = packed.take(self._triangle[1])
        precision.ravel()[self.speaker_rank * (len(precision) + 1) :: len(precision) + 1] += 1
        return precision

    def _speaker_posterior(self, packed: Array, linear: Array, means: Array, moments: Array) -> float:
        """The joint posterior of one speaker's y and all its x_h, by eliminating each x_h in turn.

        Fills `means` (n, R) and the packed second `moments`. Returns the log-likelihood, less that under the UBM.
        """
        rank = self.speaker_rank
        precision_y, linear_y = np.eye(rank), linear[:, :rank].sum(axis=0, dtype=np.float64)
        eliminated, objective = [], 0.0
        for precision, row in zip(map(self._precision, packed), linear, strict=True):
            covariance, log_determinant = _inverse(precision[rank:, rank:])
            gain = covariance @ precision[rank:, :rank]
            precision_y += precision[:rank, :rank] - precision[:rank, rank:] @ gain
            linear_y -= row[rank:] @ gain
            eliminated.append((covariance, gain))
            objective -= log_determinant / 2
        covariance_y, log_determinant = _inverse(precision_y)
        y, covariance_y = (covariance_y @ linear_y).astype(means.dtype), covariance_y.astype(means.dtype)
        for h, (covariance, gain) in enumerate(eliminated):
            means[h] = np.concatenate([y, covariance @ linear[h, rank:] - gain @ y])
            moment = np.dot(means[h, :, None], means[h, None])
            moment[rank:, rank:] += covariance
            if rank:
                cross = covariance_y @ gain.T
                moment[:rank, :rank] += covariance_y
                moment[:rank, rank:] -= cross
                moment[rank:, rank:] += gain @ cross
            moment.take(self._triangle[0], out=moments[h], mode="clip")
        return objective - log_determinant / 2 + float(np.sum(linear * means, dtype=np.float64)) / 2

    def _natural(self, counts: Array, first: Array) -> tuple[Array, Array]:
        """For each utterance, the packed precision and the linear term of its likelihood."""
        dtype, flat = self.loadings.dtype, self.loadings.reshape(-1, self.loadings.shape[2])
        return np.asarray(counts, dtype) @ self._grams, np.asarray(first, dtype).reshape(len(counts), -1) @ flat

    def _posteriors(self, batch: Batch) -> tuple[Array, Array, float]:
        packed, linear = self._natural(batch.counts, batch.first)
        means = np.empty_like(linear)

        def one_speaker(rows: slice) -> float:  # The moments take the place of the precisions.
            return self._speaker_posterior(packed[rows], linear[rows], means[rows], packed[rows])

        speakers = starmap(slice, pairwise(accumulate(batch.sizes, initial=0)))
        return means, packed, sum(in_threads(one_speaker, speakers))

    def extract(self, counts: Array, first: Array) -> Array:
        """Each utterance's speaker factors, estimated jointly with its channel factors; or its i-vector."""
        packed, linear = self._natural(counts, first)

        def mean(n: int) -> Array:
            precision = self._precision(packed[n]).astype(np.float64)
            precision[np.diag_indices(self.speaker_rank)] += 1
            return cho_solve((_factorised(precision)[0], True), linear[n], check_finite=False)

        return np.stack(in_threads(mean, range(len(counts))))[:, : self.speaker_rank or None]

    def expect(self, batches: Iterable[Batch]) -> "FactorStatistics":
        """The E-step."""
        gaussians, dimension, rank = self.loadings.shape
        size = len(self._triangle[0])
        total = FactorStatistics(
            np.zeros((gaussians, size)), np.zeros((gaussians * dimension, rank)), np.zeros((2, size))
        )
        for batch in batches:
            means, moments, objective = self._posteriors(batch)
            total.weighted_moments += batch.counts.astype(moments.dtype).T @ moments
            total.correlation += batch.first.reshape(len(means), -1).T @ means
            total.moments[0] += moments[np.cumsum(batch.sizes) - 1].sum(axis=0)
            total.moments[1] += moments.sum(axis=0)
            total.speakers += len(batch.sizes)
            total.utterances += len(means)
            total.objective += objective
        return total

    def maximise(self, stats: "FactorStatistics") -> "FactorModel":
        """The M-step, then the minimum-divergence step that folds the factors' covariances into the loadings.

        That includes the regression of x on y; without it, EM takes hundreds of passes to get U out of V.
        """
        unpack, rank = self._triangle[1], self.speaker_rank
        root = np.linalg.cholesky(stats.moments[1].take(unpack) / stats.utterances)
        by_speaker = np.linalg.cholesky(stats.moments[0].take(unpack)[:rank, :rank] / stats.speakers)
        root[:, :rank] = root[:, :rank] @ np.linalg.solve(root[:rank, :rank], by_speaker)
        loadings, correlations = np.empty_like(self.loadings), stats.correlation.reshape(self.loadings.shape)
        ridge = 1e-6 * np.eye(len(unpack))  # Gives an empty Gaussian zero loadings.

        def solve(k: int) -> None:
            loadings[k] = np.linalg.solve(stats.weighted_moments[k].take(unpack) + ridge, correlations[k].T).T @ root

        in_threads(solve, range(len(loadings)))
        return FactorModel(loadings, rank)


@dataclass
class FactorStatistics:
    weighted_moments: Array  # (C, packed R x R): Σ_h N_hk E[z zᵀ]
    correlation: Array  # (C D, R): Σ_h f_h E[z]ᵀ
    moments: Array  # (2, packed R x R): E[z zᵀ] summed over speakers, and over utterances
    speakers: int = 0
    utterances: int = 0
    objective: float = 0.0  # The log-likelihood of the statistics, less that under the UBM.


def _batches(read: Callable[[list[str]], tuple[Array, Array]], groups: Sequence[list[str]]) -> Iterator[Batch]:
    waiting: list[list[str]] = []
    for number, group in enumerate(groups, 1):
        waiting.append(group)
        if sum(map(len, waiting)) >= _BATCH or number == len(groups):
            yield Batch(*read([utt for utts in waiting for utt in utts]), [len(utts) for utts in waiting])
            waiting = []


def train_factor_model(
    read: Callable[[list[str]], tuple[Array, Array]],
    groups: Sequence[list[str]],
    shape: tuple[int, ...],
    ranks: tuple[int, int],
    passes: int,
) -> dict[str, Array]:
    """EM from a seeded start. `read` gives the statistics of some utterances, and each group is one speaker's."""
    model, history = FactorModel.random(shape, *ranks, seeded("factors")), []
    for _ in range(passes):
        expected = model.expect(_batches(read, groups))
        history.append(expected.objective / expected.utterances)
        model = model.maximise(expected)
    return {"loadings": model.loadings, "speaker_rank": np.array(model.speaker_rank), "objective": np.array(history)}
