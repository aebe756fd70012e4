"""Joint factor analysis on Baum-Welch statistics, trained by exact EM.

The whitened mean supervector of utterance h of a speaker is V y + U x_h, with y and every x_h
standard normal. With no V, x is an i-vector. The covariances stay those of the UBM, and there is
no diagonal residual term.

Shapes: n utterances, C Gaussians, D dimensions, R = speaker factors + channel factors.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

from vcsvm.arrays import Array, seeded

_BATCH = 256


class Batch(NamedTuple):
    """Utterances, with those of one speaker together and none of them in another batch."""

    counts: Array  # (n, C)
    first: Array  # (n, C, D), centred and whitened
    sizes: list[int]  # The number of utterances of each speaker.


def _one_thread() -> AbstractContextManager[object]:
    """For loops over small matrices, where the BLAS threads of numpy and scipy only get in each other's way."""
    return threadpool_limits(1)


def _inverse(matrix: Array) -> tuple[Array, float]:
    """The inverse and the log determinant of a positive definite matrix."""
    if not matrix.size:
        return matrix, 0.0
    factor, _ = lapack.dpotrf(matrix, lower=True)
    root, _ = lapack.dtrtri(factor, lower=True)
    return root.T @ root, 2 * float(np.log(np.diag(factor)).sum())


@dataclass(frozen=True)
class FactorModel:
    loadings: Array  # (C, D, R): V, then U. Its dtype is that of the large matrix products.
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

    def _speaker_posterior(self, packed: Array, linear: Array, means: Array, moments: Array | None) -> float:
        """The joint posterior of one speaker's y and all its x_h, by eliminating each x_h in turn.

        Fills `means` (n, R) and the packed second `moments`. Returns the log-likelihood, less that under the UBM.
        """
        pack, unpack = self._triangle
        rank = self.speaker_rank
        precision_y, linear_y = np.eye(rank), linear[:, :rank].sum(axis=0)
        eliminated, objective = [], 0.0
        for triangle, row in zip(packed, linear, strict=True):
            precision = triangle.astype(np.float64).take(unpack)
            covariance, log_determinant = _inverse(precision[rank:, rank:] + np.eye(len(row) - rank))
            gain = covariance @ precision[rank:, :rank]
            precision_y += precision[:rank, :rank] - precision[:rank, rank:] @ gain
            linear_y -= row[rank:] @ gain
            eliminated.append((covariance, gain))
            objective -= log_determinant / 2
        covariance_y, log_determinant = _inverse(precision_y)
        y = covariance_y @ linear_y
        for h, (covariance, gain) in enumerate(eliminated):
            means[h] = np.concatenate([y, covariance @ linear[h, rank:] - gain @ y])
            if moments is not None:
                moment = np.outer(means[h], means[h])
                moment[rank:, rank:] += covariance
                if rank:
                    cross = covariance_y @ gain.T
                    moment[:rank, :rank] += covariance_y
                    moment[:rank, rank:] -= cross
                    moment[rank:, rank:] += gain @ cross
                moments[h] = moment.take(pack)
        return objective - log_determinant / 2 + float(np.sum(linear * means)) / 2

    def _posteriors(self, batch: Batch, with_moments: bool) -> tuple[Array, Array | None, float]:
        packed = batch.counts.astype(self.loadings.dtype) @ self._grams
        flat = self.loadings.reshape(-1, self.loadings.shape[2])
        linear = (batch.first.reshape(len(packed), -1) @ flat).astype(np.float64)
        means, moments = np.empty_like(linear), np.empty_like(packed) if with_moments else None
        objective, start = 0.0, 0
        with _one_thread():
            for size in batch.sizes:
                rows = slice(start, start := start + size)
                objective += self._speaker_posterior(
                    packed[rows], linear[rows], means[rows], None if moments is None else moments[rows]
                )
        return means, moments, objective

    def extract(self, counts: Array, first: Array) -> Array:
        """Each utterance's speaker factors, estimated jointly with its channel factors; or its i-vector."""
        # For one utterance, y and x are a single latent vector.
        means = self._as_one._posteriors(Batch(counts, first, [1] * len(counts)), with_moments=False)[0]
        return means[:, : self.speaker_rank or None]

    @cached_property
    def _as_one(self) -> "FactorModel":
        return FactorModel(self.loadings, 0)

    def expect(self, batches: Iterable[Batch]) -> "FactorStatistics":
        """The E-step."""
        gaussians, dimension, rank = self.loadings.shape
        size = len(self._triangle[0])
        total = FactorStatistics(
            np.zeros((gaussians, size)), np.zeros((gaussians * dimension, rank)), np.zeros((2, size))
        )
        for batch in batches:
            means, moments, objective = self._posteriors(batch, with_moments=True)
            assert moments is not None
            total.weighted_moments += batch.counts.astype(moments.dtype).T @ moments
            total.correlation += batch.first.reshape(len(means), -1).T @ means.astype(moments.dtype)
            total.moments[0] += moments[np.cumsum(batch.sizes) - 1].sum(axis=0, dtype=np.float64)
            total.moments[1] += moments.sum(axis=0, dtype=np.float64)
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
        loadings = np.empty_like(self.loadings)
        ridge = 1e-6 * np.eye(len(unpack))  # Gives an empty Gaussian zero loadings.
        for k, correlation in enumerate(stats.correlation.reshape(loadings.shape)):
            loadings[k] = np.linalg.solve(stats.weighted_moments[k].take(unpack) + ridge, correlation.T).T @ root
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
