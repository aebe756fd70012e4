"""Total-variability factors: joint factor analysis without eigenvoices."""

from dataclasses import dataclass
from typing import Any

from vcsvm.conf.options import option
from vcsvm.systems import Extractor, System
from vcsvm.systems.factors import load


@dataclass(frozen=True)
class Ivector:
    """Total variability, for the system `ivector` (stage 5)."""

    ivector_dim: int = option(200, "factors; at most one fewer than the training utterances are used", low=1)
    num_iters: int = option(5, "EM passes", low=1)


def train(read: Any, utterances: list[list[str]], shape: tuple[int, int], options: Ivector) -> dict[str, Any]:
    from vcsvm.gmm.factor_analysis import train_factor_model

    rank = min(options.ivector_dim, len(utterances) - 1, shape[0] * shape[1])
    return train_factor_model(read, utterances, shape, (0, rank), options.num_iters)


SYSTEM = System(options=Ivector, extractor=Extractor(train, load, lambda options: options.ivector_dim))
