"""The settings, but for those of one system. conf/*.conf and docs/conf.md are generated from the declarations.

A section's `__post_init__` raises ValueError for options that contradict each other.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vcsvm.backend.axes import NORMS
from vcsvm.conf.options import option

PAPERS_METHODS = "none", "nap", "vcsvm-equal", "vcsvm-weighted", "wccn", "vcsvm-speaker", "vcsvm-combined"
LONG_METHODS = ("cosine-combined:xi=22:gamma=0/1:score-norm=as",)
SHORT_METHODS = (
    "vcsvm-graded:xi=3/100:gamma=1/3/10:impostor-c=0.1/0.003/0.0003",
    "cosine",
    "cosine-graded:score-norm=as",
    "plda:score-norm=none/as",
)
WINDOWS = ("povey", "hamming", "hanning", "sine", "blackman", "rectangular")


@dataclass(frozen=True)
class Augment:
    """Distorted copies of train, and dev in simulated scenes (stage 2). The corpus recipes and the demo make none."""

    copies: int = option(1, "distorted copies of each utterance of the subspace set", low=0, high=100)
    scenes: int = option(
        480, "scenes that calibration is fitted on; 0 for none. They need speech.conf's --detect", low=0, high=2000
    )
    noises: Path | None = option(None, "a folder of real noises and music, such as MUSAN's")
    rooms: Path | None = option(None, "a folder of real impulse responses, such as those of OpenSLR 28")
    copy_length: float = option(300.0, "seconds; of a longer utterance, only the start is copied", low=1)

    def __post_init__(self) -> None:
        if 0 < self.scenes < 25:
            raise ValueError("--scenes is 0, or at least 25, so that every kind of scene occurs")


@dataclass(frozen=True)
class Speech:
    """Speech detection on the audio (stage 2). The corpus recipes and the demo use the energy VAD in its place."""

    detect: bool = option(True, "tell speech from tones, noise and music; false leaves it to vad.conf")
    dynamic_range: float = option(30.0, "dB; frames that lie further below the loud speech are dropped", above=0)


@dataclass(frozen=True)
class Mfcc:
    """Cepstra (stage 2), with the options of Kaldi's compute-mfcc-feats. Not used for a feats.scp."""

    sample_frequency: float = option(8000.0, "Hz; audio at a higher rate is resampled", low=1000)
    allow_downsample: bool = option(True, "false makes audio at a higher rate an error")
    allow_upsample: bool = option(False, "true has audio at a lower rate resampled", neutral=False)
    channel: int = option(-1, "channel to take, from 0, where the data directory names none", low=-1)
    frame_length: float = option(20.0, "ms", low=2, high=500)
    frame_shift: float = option(10.0, "ms", low=1)
    snip_edges: bool = option(True, "keep only frames that lie wholly inside the audio")
    dither: float = option(1.0, "deviation of added noise, on the int16 scale; seeded by utterance id", low=0)
    remove_dc_offset: bool = option(True, "subtract each frame's mean")
    preemphasis_coefficient: float = option(0.97, "first-order high-pass", low=0, high=1)
    window_type: str = option("povey", "analysis window", choices=WINDOWS)
    blackman_coeff: float = option(0.42, "constant of the Blackman window")
    round_to_power_of_two: bool = option(True, "pad frames to a power of two")
    num_mel_bins: int = option(23, "triangular filters", low=3, high=1000)
    low_freq: float = option(20.0, "lower edge of the filters, Hz", low=0)
    high_freq: float = option(3700.0, "upper edge, Hz; 0 or less counts down from the Nyquist frequency")
    num_ceps: int = option(20, "cepstra, counting C0", low=1)
    use_energy: bool = option(True, "put log energy in place of C0")
    raw_energy: bool = option(True, "take the energy before pre-emphasis and window")
    energy_floor: float = option(0.0, "floor on the energy", low=0)
    cepstral_lifter: float = option(22.0, "liftering constant; 0 for none", low=0)
    mel_floor: float = option(
        0.0, "share of the utterance's mean mel spectrum that is added before the log; not Kaldi's", low=0, neutral=0.0
    )
    subtract_mean: bool = option(
        False, "subtract the utterance's mean, also from the energy that the VAD reads", neutral=False
    )

    @classmethod
    def overridden(cls, earlier: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        """A file that changes the rate inherits nothing meant for the old one, but starts from Kaldi's defaults."""
        rate = earlier.get("sample_frequency", cls.sample_frequency)
        if given.get("sample_frequency", rate) == rate:
            return earlier | given
        kept = {name: earlier[name] for name in earlier.keys() & {"channel", "allow_downsample", "allow_upsample"}}
        return kept | {"frame_length": 25.0, "high_freq": 0.0, "num_ceps": 13} | given

    @property
    def upper_edge(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    def __post_init__(self) -> None:
        nyquist = self.sample_frequency / 2
        if not self.low_freq < self.upper_edge <= nyquist:
            raise ValueError(f"--low-freq and --high-freq must lie in order between 0 and {nyquist:g} Hz")
        if self.num_ceps > self.num_mel_bins:
            raise ValueError(f"--num-ceps={self.num_ceps} is above --num-mel-bins={self.num_mel_bins}")


@dataclass(frozen=True)
class Vad:
    """Energy VAD (stage 2), as Kaldi's compute-vad. Speech detection, or a vad.scp of your own, replaces it."""

    vad_energy_threshold: float = option(5.5, "constant part of the threshold on log energy")
    vad_energy_mean_scale: float = option(0.5, "this times the mean log energy is added to it", low=0)
    vad_frames_context: int = option(0, "frames on each side that vote", low=0)
    vad_proportion_threshold: float = option(0.6, "share of the votes that speech needs", above=0, below=1)


@dataclass(frozen=True)
class Features:
    """From cepstra to the frames that the GMMs see (stages 3 and 4), in this order."""

    drop_c0: bool = option(False, "leave out the first coefficient, once the VAD has used it")
    rasta: bool = option(False, "RASTA-filter each coefficient")
    delta_order: int = option(2, "0 for none, 1 for deltas, 2 for double deltas too", low=0, high=3)
    delta_window: int = option(3, "frames on each side", low=1, high=50)
    feature_mapping: bool = option(False, "Reynolds's feature mapping; needs utt2chan in the UBM's set")
    mapping_num_gauss: int = option(256, "Gaussians in the root GMM of feature mapping", low=1)
    norm: str = option("mean", "what is normalised", choices=("none", "mean", "mean-variance"))
    norm_window: int = option(0, "frames in a centred sliding window; 0 for the utterance's speech frames", low=0)
    min_frames: int = option(25, "an utterance with fewer speech frames counts as silent", low=1)


@dataclass(frozen=True)
class Ubm:
    """The universal background model (stage 3)."""

    num_gauss: int = option(256, "diagonal Gaussians", low=1)
    num_iters: int = option(8, "EM passes over the whole set, after growing the mixture", low=1)
    subsample: int = option(5, "train on every n-th speech frame", low=1)
    init_frames: int = option(200000, "frames on which the mixture is grown by splitting", low=1000)
    variance_floor: float = option(0.001, "as a share of the variance of all frames", above=0, below=1)
    seed: int = option(0, "seeds the choice of frames and the splits")
    ubm_file: Path | None = option(None, "a Kaldi final.dubm, binary or text, to use in place of training")


@dataclass(frozen=True)
class Map:
    """MAP adaptation of the means (stage 4)."""

    relevance_factor: float = option(2.0, "frames at which data and UBM weigh the same", above=0)
    posterior_scale: float = option(
        0.4, "below 1, spreads each frame over more Gaussians; from stage 3 on", above=0, high=1, neutral=1.0
    )
    frame_subsampling: int = option(1, "take the statistics of every n-th speech frame", low=1, neutral=1)


@dataclass(frozen=True)
class Subspace:
    """The nuisance subspace U and the speaker subspace V (stage 6)."""

    criterion: str = option(
        "within-speaker",
        "the scatter that gives U: Karam's, or Campbell's eq. 11 on same-speaker or different-channel pairs",
        choices=("within-speaker", "speaker-pairs", "channel-pairs"),
    )
    speaker_rank: int = option(0, "directions kept in V; 0 for all", low=0)


@dataclass(frozen=True)
class Svm:
    """Preparation of the vectors (stage 6), the SVM, and score normalisation (stages 7 and 8). Lists are swept."""

    c: tuple[float, ...] = option((10.0,), "the box constraint C", above=0, low=1e-12)
    impostor_c: tuple[float, ...] = option(
        (), "a box for the impostors alone; a small one softens their margin. If empty, C", above=0, low=1e-12
    )
    solver: str = option(
        "fast",
        "by working sets, or Karam's whole dual as one QP, which is far slower",
        choices=("fast", "whole"),
        neutral="fast",
    )
    center: bool = option(True, "subtract the impostors' mean")
    length_norm: bool = option(True, "scale each vector to unit length; if false, scale all by one number")
    renorm: bool = option(False, "scale to unit length again after compensation")
    score_norm: tuple[str, ...] = option(("none",), "score normalisation; `as` is adaptive S-norm", choices=NORMS)
    baseline_score_norm: tuple[str, ...] = option(
        ("same",), "the same for the cosine methods and plda, if it should differ", choices=("same", *NORMS)
    )
    cohort_size: int = option(1000, "cohort utterances, spread over speakers; 0 for all", low=0)
    cohort_top: int = option(200, "highest cohort scores that adaptive S-norm uses", low=2)
    cohort_folds: int = option(4, "an SVM is retrained without each fold of the cohort before it scores it", low=2)

    def __post_init__(self) -> None:
        if not (self.c and self.score_norm and self.baseline_score_norm):
            raise ValueError("--c, --score-norm and --baseline-score-norm need a value each")
        if "same" in self.baseline_score_norm and len(self.baseline_score_norm) > 1:
            raise ValueError("--baseline-score-norm is either `same` or a list of its own")


@dataclass(frozen=True)
class Sweep:
    """The points tried on dev (stage 7) and those scored on eval (stage 8). Each method uses the axes it has."""

    methods: tuple[str, ...] = option(
        (),
        "any of backend/methods.py. One may bring its own lists, as in vcsvm-graded:xi=3/100:impostor-c=0.001. "
        f"If empty: {', '.join(PAPERS_METHODS)}; for supervectors also {', '.join(LONG_METHODS)}; "
        f"for short vectors also {', '.join(SHORT_METHODS)}",
    )
    corank: tuple[int, ...] = option((16, 64, 256), "sizes of the nuisance subspace U, or `all`", low=1, takes_all=True)
    xi: tuple[float, ...] = option(
        (0.3, 1.0, 3.0, 10.0, 22.0, 100.0),
        "penalties on U; inf is NAP, or in the graded kernel no smoothing",
        low=0,
        infinite=True,
    )
    gamma: tuple[float, ...] = option(
        (0.3, 1.0, 3.0, float("inf")),
        "penalties on what lies outside V, or is graded as unlike a speaker",
        low=0,
        infinite=True,
    )
    alpha: tuple[float, ...] = option((0.2, 0.5, 0.8), "smoothing of WCCN", low=0, below=1)
    lda: tuple[int, ...] = option((0,), "LDA sizes before PLDA; 0 for no LDA", low=0)
    combined_weighting: str = option("eigenvalue", "weights on U in vcsvm-combined", choices=("eigenvalue", "equal"))
    select_metric: str = option(
        "eer", "ties go to the smaller corank, then the smaller penalty", choices=("eer", "min_dcf")
    )
    select_condition: str = option("all", "the dev trials that choose the best point")
    eval_points: tuple[str, ...] = option((), "more points for eval, as in nap:corank=64,vcsvm-equal:corank=16:xi=3")
    # The values of the axes that methods bring themselves. Each is a key of sweep.conf, like --xi.
    extra: dict[str, tuple[float, ...]] = field(default_factory=dict, hash=False)

    @staticmethod
    def overridden(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
        return earlier | later | {"extra": earlier.get("extra", {}) | later.get("extra", {})}


@dataclass(frozen=True)
class Report:
    """Costs, calibration, fusion and intervals (stages 8 and 9)."""

    p_target: float = option(0.01, "prior of a target trial in the detection cost", above=0, below=1)
    c_miss: float = option(10.0, "cost of a miss", above=0)
    c_fa: float = option(1.0, "cost of a false alarm", above=0)
    fuse: tuple[str, ...] = option(
        (), "tuned systems to fuse, as in gsv:nap,ivector:plda. Failing that, neural is fused with the other systems"
    )
    resamples: int = option(1000, "bootstrap draws of speakers behind each interval", low=100)
    figures: bool = option(True, "false leaves them out, which saves most of the report's time")
    embed_audio: bool = option(
        False, "put the audio of the worst trials into report.html, which otherwise only links to it", neutral=False
    )
    det_limits: tuple[float, ...] = option(
        (),
        "percent: LOW,HIGH for both DET axes, or one pair for false alarms and one for misses; if empty, fitted",
        above=0,
        below=100,
        repeats=True,
    )

    def __post_init__(self) -> None:
        lows, highs = self.det_limits[::2], self.det_limits[1::2]
        if len(self.det_limits) not in (0, 2, 4) or any(low >= high for low, high in zip(lows, highs, strict=True)):
            raise ValueError("--det-limits is LOW,HIGH or LOW,HIGH,LOW,HIGH, as in 0.1,40")


@dataclass(frozen=True)
class Sets:
    """Which set plays which role. A set is a folder of --data, unless --SET.dir says otherwise."""

    ubm: str = option("train", "trains the UBM and feature mapping")
    subspace: str = option("train", "trains U, V, factor analysis and PLDA")
    impostors: str = option("train", "the negative examples of every SVM")
    cohort: str = option("train", "the cohort of score normalisation")
    dev: str = option(
        "dev", "chooses each method's point, and trains calibration; without it, only --eval-points are scored"
    )
    eval: tuple[str, ...] = option(("eval",), "sets scored at the chosen points; the default may be absent")


@dataclass(frozen=True)
class OneSet:
    """Where one set keeps its parts: --SET.dir=... and so on, in sets.conf. Relative paths start at --data."""

    dir: str = option("", "its data directory; by default the set's name")
    scp: tuple[str, ...] = option((), "its wav, feats or vector scp or ark, in place of those in the directory")
    root: str = option("", "where relative paths in its scp start; by default where run.sh was given --data")
    trials: str = option("", "its trial list; by default `trials` in the directory")
    model2utt: str = option("", "its models; by default `model2utt` in the directory, if that exists")
    enroll: str = option("", "the set or directory that holds its enrolment; by default SET_enroll, if that exists")
    columns: tuple[str, ...] = option((), "what the trial list's columns are, as in label,model,test,-,language")
    as_is: bool = option(False, "keep an official list that contradicts the data; the report counts where it does")
    conditions: tuple[str, ...] = option((), "names of the trial list's further columns; by default cond1, cond2, ...")
    note: str = option("", "a remark that the report prints with this set")


@dataclass(frozen=True)
class Run:
    """What runs, and how large it may be. Work that would pass a limit stops in stage 1, with the estimate."""

    systems: tuple[str, ...] = option(
        (),
        "the default of run.sh's --systems. If empty: neural if neural.conf names a model; "
        "else gsv, or vectors where there is no more",
    )
    streams: tuple[str, ...] = option(
        (), "further front ends whose supervectors join those of gsv; each is a folder streams/NAME of conf files"
    )
    max_points: int = option(2000, "sweep points for one system", low=1)
    max_memory_gb: float = option(16.0, "estimated memory of one process", above=0)


@dataclass(frozen=True)
class Cluster:
    """Site options for --cmd utils/slurm.py. Its command line overrides the first three."""

    mem: str = option("", "memory of each job, such as 4G")
    num_threads: int = option(1, "cores and BLAS threads of each job", low=1)
    max_jobs_run: int = option(0, "jobs that run at once; 0 for no limit", low=0)
    sbatch_options: str = option("", "passed on to sbatch, as in --partition=short --account=lab --time=2:00:00")


SECTIONS: dict[str, type] = {
    kind.__name__.lower(): kind
    for kind in (Run, Sets, Augment, Speech, Mfcc, Vad, Features, Ubm, Map, Subspace, Svm, Sweep, Report, Cluster)
}
# NAME_SYSTEM.conf overrides these for one system.
PER_SYSTEM = ("subspace", "svm", "sweep")
