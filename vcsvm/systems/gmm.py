"""The GMM-UBM likelihood ratio, with the one method `none`."""

from dataclasses import dataclass

from vcsvm.backend.axes import NORMS
from vcsvm.conf.options import option
from vcsvm.systems import System


@dataclass(frozen=True)
class Gmm:
    """The GMM-UBM likelihood ratio, for the system `gmm` (stages 7 and 8)."""

    top_gaussians: int = option(5, "Gaussians scored in each frame", low=1)
    relevance_factor: float = option(16.0, "of its MAP adaptation; 0 for that of map.conf", low=0, neutral=0.0)
    t_norm: bool = option(True, "normalise by the scores of cohort models on the same test")
    score_norm: str = option("auto", "auto leaves it to --t-norm", choices=("auto", *NORMS), neutral="auto")
    cohort_size: int = option(200, "cohort utterances, spread over speakers", low=2)
    cohort_top: int = option(100, "highest cohort scores that adaptive S-norm uses", low=2, neutral=100)

    @property
    def norm(self) -> str:
        if self.score_norm != "auto":
            return self.score_norm
        return "t" if self.t_norm else "none"


SYSTEM = System(options=Gmm, has_vectors=False)
