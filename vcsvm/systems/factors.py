"""The speaker factors of joint factor analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vcsvm.conf.options import option
from vcsvm.systems import Extractor, System


@dataclass(frozen=True)
class Factors:
    """Joint factor analysis, for the system `factors` (stage 5)."""

    speaker_factors: int = option(300, "eigenvoices; at most one fewer than the training speakers are used", low=1)
    channel_factors: int = option(50, "eigenchannels", low=0)
    num_iters: int = option(6, "EM passes", low=1)


def train(read: Any, speakers: list[list[str]], shape: tuple[int, int], options: Factors) -> dict[str, Any]:
    from vcsvm.gmm.factor_analysis import train_factor_model

    size = shape[0] * shape[1]
    channel_rank = min(options.channel_factors, sum(map(len, speakers)) - len(speakers), size // 2)
    speaker_rank = min(options.speaker_factors, len(speakers) - 1, size - channel_rank)
    return train_factor_model(read, speakers, shape, (speaker_rank, channel_rank), options.num_iters)


def load(model: dict[str, Any]) -> Callable[[Any, Any], Any]:
    from vcsvm.gmm.factor_analysis import FactorModel

    return FactorModel(model["loadings"], int(model["speaker_rank"])).extract


SYSTEM = System(
    options=Factors,
    extractor=Extractor(train, load, lambda jfa: jfa.speaker_factors + jfa.channel_factors, by_speaker=True),
)
