"""The embeddings of a pretrained network."""

from dataclasses import dataclass
from pathlib import Path

from vcsvm.conf.options import option
from vcsvm.conf.schema import WINDOWS
from vcsvm.systems import System

USUAL_RATE = 16000.0  # Of a network whose file and options name no other.


@dataclass(frozen=True)
class Neural:
    """A pretrained network and its front end, for the system `neural` (stage 4). An empty key is left to the file."""

    model: Path | None = option(None, "an ONNX file, or hf:OWNER/NAME/FILE for one on Hugging Face")
    sample_frequency: float | None = option(None, "Hz, of the network; usually 16000", low=1000, high=192000)
    normalize_samples: bool | None = option(None, "true for samples from -1 to 1, as usual; false for the int16 scale")
    frame_length: float = option(25.0, "ms", low=2, high=200)
    frame_shift: float = option(10.0, "ms", low=1, high=200)
    window_type: str | None = option(None, "usually povey", choices=WINDOWS)
    snip_edges: bool | None = option(None, "keep only frames that lie wholly inside the audio; usually true")
    num_mel_bins: int | None = option(None, "triangular filters; usually 80", low=3, high=1000)
    low_freq: float = option(20.0, "lower edge of the filters, Hz", low=0)
    high_freq: float | None = option(None, "upper edge, Hz; 0 or less counts down from half the rate. Usually 0")
    subtract_mean: bool = option(True, "subtract the mean of the log energies over the frames")
    max_length: float = option(60.0, "seconds; a longer utterance goes through the network in pieces", low=3, high=600)


_SVM = """\
# A network's embeddings are meant for the plain cosine, which subtracts no mean.
--center=false
"""
_SWEEP = """\
# The plain cosine is among the methods, so dev can always fall back on it.
--methods=cosine:score-norm=none,cosine-vcsvm:score-norm=none/as,cosine-combined:gamma=1/3:score-norm=as,\
plda:score-norm=none,none,nap,vcsvm-weighted
--corank=8,32,64
--eval-points=cosine:score-norm=none
"""

SYSTEM = System(options=Neural, pretrained=True, own_conf={"svm": _SVM, "sweep": _SWEEP})
