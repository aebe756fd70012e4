"""Two-covariance PLDA with optional LDA, prepared and scored as in Kaldi's recipes."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array, row_blocks
from vcsvm.backend.preparation import unit_length
from vcsvm.backend.scatter import Deviations, leading

_ITERATIONS = 10


def _project(vectors: Array, projection: Array) -> Array:
    return np.vstack([unit_length(vectors[rows] @ projection).astype(np.float32) for rows in row_blocks(vectors)])


def _projection(vectors: Array, speakers: Array, lda: int) -> Array:
    """(dimension, kept): LDA, or without it just the directions in which a speaker's vectors vary."""
    deviations = Deviations(vectors, speakers, "within-speaker")
    values, directions = leading(deviations.scatter(), float(np.mean(np.vecdot(vectors, vectors))))
    if not lda:
        return directions
    whitening, sizes = directions / np.sqrt(values), np.bincount(speakers)
    means = (deviations.means - sizes @ deviations.means / len(vectors)) @ whitening
    return whitening @ np.linalg.eigh((means.T * sizes) @ means)[1][:, ::-1][:, :lda]


def _diagonalised(between: Array, within: Array) -> tuple[Array, Array]:
    """psi, and the transform that makes `between` diag(psi) and `within` I."""
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    psi, rotation = np.linalg.eigh(whitening.T @ between @ whitening)
    return psi, whitening @ rotation


@dataclass(frozen=True)
class Plda:
    """After `transform`, the within-speaker covariance is I and the between-speaker one diag(psi)."""

    projection: Array
    mean: Array
    transform: Array
    psi: Array

    @classmethod
    def fit(cls, vectors: Array, speakers: Array, lda: int) -> Plda:
        projection = _projection(vectors, speakers, lda)
        deviations = Deviations(_project(vectors, projection), speakers, "within-speaker")
        scatter, sizes = deviations.scatter(), np.bincount(speakers)[:, None]
        mean = deviations.means.mean(axis=0)
        means = deviations.means - mean
        # Starting wide, and stopping after a few passes, leaves some between-speaker variance in the
        # directions that the training speakers do not span.
        within = between = np.eye(len(mean)) / len(mean)
        for _ in range(_ITERATIONS):
            psi, transform = _diagonalised(between, within)
            back, observed = within @ transform, means @ transform
            variance = psi / (1 + sizes * psi)
            speaker = sizes * variance * observed
            residual = observed - speaker
            between = back @ (speaker.T @ speaker + np.diag(variance.sum(axis=0))) @ back.T / len(sizes)
            unexplained = (sizes * residual).T @ residual + np.diag((sizes * variance).sum(axis=0))
            within = (scatter + back @ unexplained @ back.T) / len(vectors) + 1e-12 * np.eye(len(mean))
        psi, transform = _diagonalised(between, within)
        return cls(projection, mean, transform, np.maximum(psi, 0))

    def _latent(self, projected: Array, counts: Array | int) -> Array:
        """Transformed, and scaled to the length that the model expects of a mean of `counts` vectors."""
        latent = (projected - self.mean) @ self.transform
        squares = np.sum(latent**2 / (self.psi + 1 / counts), axis=1, keepdims=True)
        return latent * np.sqrt(len(self.psi) / np.maximum(squares, 1e-30))

    def enrol(self, vectors: Array, sizes: Array) -> Array:
        """(models, 2 kept + 1): each log-likelihood ratio as a polynomial in the test vector.

        `vectors` holds the enrolment of one model after another, and `sizes` says how many each model has.
        """
        counts = sizes[:, None]
        means = unit_length(np.add.reduceat(_project(vectors, self.projection), np.cumsum(sizes) - sizes))
        uncertainty = self.psi / (1 + counts * self.psi)
        centre = counts * uncertainty * self._latent(means, counts)
        same, different = 1 + uncertainty, 1 + self.psi  # The test's variances under the two hypotheses.
        constant = 0.5 * np.sum(np.log(different / same) - centre**2 / same, axis=1, keepdims=True)
        return np.hstack([0.5 / different - 0.5 / same, centre / same, constant])

    def latent(self, vectors: Array) -> Array:
        return self._latent(_project(vectors, self.projection), 1)

    def features(self, tests: Array) -> Array:
        """(tests, 2 kept + 1): the powers that the polynomials of `enrol` apply to."""
        latent = self.latent(tests)
        return np.hstack([latent**2, latent, np.ones((len(latent), 1))])

    def score(self, models: Array, tests: Array) -> Array:
        """(models, tests) log-likelihood ratios."""
        return models @ self.features(tests).T
