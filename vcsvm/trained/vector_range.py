"""Where a system's embeddings lie. Those of another extractor, scale or centre lie elsewhere, and close together."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.trained.recordings import Recording
from vcsvm.trained.refusals import Refusal

_MOST_DIRECTIONS = 512
_DEVIATIONS = np.array([[5, 4.5, np.inf], [5, 4.5, 4]])  # Below and above the mean, for each measure.
_BEYOND_DEV = 1.25  # The limits also lie so many times as far out as dev's farthest vector.
_CAUSES = (
    (
        "has a length unlike that of all training vectors",
        "it is {:.3g}, and theirs about {:.3g}. Scale it as they were",
    ),
    ("is not centred like the training vectors", "subtract no mean, and rotate and scale it only as they were"),
    ("lies far from all training vectors", "take it from the same extractor, with the same processing"),
)


@dataclass(frozen=True)
class VectorRange:
    mean: Array  # (dimension,)
    directions: Array  # (dimension, k): the leading principal components.
    deviations: Array  # (k + 1,): along each of them, and last along every other direction.
    limits: Array  # (2, 3): the lowest and the highest value of each measure.

    @classmethod
    def fit(cls, train: Array, dev: Array) -> VectorRange:
        """The shape comes from `train`. The limits come from `dev`, whose speakers are as new as a user's will be."""
        mean = train.mean(axis=0, dtype=np.float64)
        _, singular, rows = np.linalg.svd(train - mean, full_matrices=False)
        count = min(len(train) // 4, train.shape[1], _MOST_DIRECTIONS)
        variances = singular**2 / len(train)
        rest = variances[count:].sum() / max(1, train.shape[1] - count)
        floor = 1e-4 * variances.sum() / train.shape[1] + 1e-30
        shape = mean, rows[:count].T, np.sqrt(np.append(variances[:count], rest) + floor)

        measures = cls(*shape, np.zeros(0))._measures(dev)
        middle = measures.mean(axis=0)
        margins = np.maximum(
            _DEVIATIONS * (measures.std(axis=0) + 0.01), _BEYOND_DEV * np.abs(measures - middle).max(0)
        )
        return cls(*shape, np.stack([middle - margins[0], middle + margins[1]]))

    def _whitened(self, vectors: Array) -> Array:
        along = vectors @ self.directions
        return np.hstack([along / self.deviations[:-1], (vectors - along @ self.directions.T) / self.deviations[-1]])

    def _measures(self, vectors: Array) -> Array:
        """(n, 3): the log length, the offset towards the origin, and the log of the Mahalanobis distance."""
        vectors = vectors.astype(np.float64)
        centred, mean = self._whitened(vectors - self.mean), self._whitened(self.mean[None])[0]
        log_length = np.log(np.linalg.norm(vectors, axis=1) + 1e-30)
        offset = centred @ mean / (np.linalg.norm(mean) + 1e-30)
        log_distance = np.log(np.linalg.norm(centred, axis=1) + 1e-30)
        return np.column_stack([log_length, offset, log_distance])

    def check(self, recording: Recording, vector: Array) -> None:
        measures = self._measures(vector[None])[0]
        for value, lowest, highest, (cause, advice) in zip(measures, *self.limits, _CAUSES, strict=True):
            if not lowest <= value <= highest:
                raise Refusal(recording, cause, advice.format(*np.exp([measures[0], self.limits[:, 0].mean()])))
