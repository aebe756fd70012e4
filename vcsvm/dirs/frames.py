"""The speech frames of a data dir's utterances, and their statistics. Frames are computed as needed, never stored."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.schema import Features, Map
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.models import CENTRE_FILE
from vcsvm.errors import UserError
from vcsvm.features.front_end import FrontEnd
from vcsvm.features.mapping import FeatureMapping
from vcsvm.features.transforms import every
from vcsvm.gmm.model import DiagGmm, total
from vcsvm.gmm.supervector import supervector, whitened_statistics
from vcsvm.io.ark import read_all, read_matrix, writing_ark
from vcsvm.io.dubm import read_dubm
from vcsvm.io.text import read_table
from vcsvm.jobs.launcher import Launcher
from vcsvm.jobs.tasks import Task, shards


def front_end(options: Features, mapping_dir: str | Path | None = None) -> FrontEnd:
    mapping = None
    if mapping_dir and options.feature_mapping:
        channels = [read_dubm(path) for path in sorted(Path(mapping_dir).glob("channel.*.dubm"))]
        mapping = FeatureMapping(read_dubm(Path(mapping_dir) / "root.dubm"), channels)
    return FrontEnd(
        options.drop_c0,
        options.rasta,
        options.delta_order,
        options.delta_window,
        options.norm,
        options.norm_window,
        mapping,
    )


class Frames:
    """The features of one data dir, as a step hands them out to its jobs."""

    def __init__(self, feats: InputDir, options: Features, mapping_dir: Path | None) -> None:
        self._tables = feats.table_of("feats"), feats.table_of("vad")
        self._shared = {"root": feats.root, "options": dataclasses.asdict(options), "mapping_dir": mapping_dir}
        utterances, decisions = (table.entries for table in self._tables)
        if "utt2speech_frames" in feats.stamp.get("files", ()) and feats.untouched("vad") and feats.untouched("feats"):
            stored = read_table(feats.path / "utt2speech_frames")
            counts = {utterance: int(stored[utterance]) for utterance in utterances}
        else:
            counts = {u: int((voiced != 0).sum()) for u, voiced in read_all(decisions, feats.root)}
        self.counts = {utterance: n for utterance, n in counts.items() if n >= options.min_frames}
        self.silent = [utterance for utterance in counts if utterance not in self.counts]
        if not self.counts:
            cause = "the first column of the features must be the log energy, unless a vad.scp comes with them"
            if "speech" in feats.settings:
                cause = "if the audio does hold speech, --detect=false in speech.conf takes all that is loud for it"
            elif "mfcc" in feats.settings:
                cause = "check the level of the audio, and vad.conf"
            raise UserError(f"{feats.path}: the VAD found no speech in any utterance of {feats.name}; {cause}")
        first = next(iter(self.counts))
        _, features = next(read_all({first: utterances[first]}, feats.root))
        self.dimension = front_end(options).dimension(features.shape[1])

    def part(self, utterances: Iterable[str]) -> dict[str, Any]:
        """The arguments of read_frames."""
        return self._shared | {"entries": {u: [table.entries[u] for table in self._tables] for u in utterances}}


def read_frames(
    root: str, options: dict[str, Any], mapping_dir: str | None, entries: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, int, Iterator[Array]]]:
    """Yield each utterance's id, the number of its speech frames, and those frames as (frames, dimension) pieces."""
    process = front_end(Features(**options), mapping_dir)
    cepstra = read_all({utterance: pair[0] for utterance, pair in entries.items()}, root)
    vad = read_all({utterance: pair[1] for utterance, pair in entries.items()}, root)
    for (utterance, features), (_, voiced) in zip(cepstra, vad, strict=True):
        if voiced.size != len(features):
            raise UserError(f"{utterance}: has {len(features)} frames, but {voiced.size} VAD decisions in vad.scp")
        yield utterance, int(np.count_nonzero(voiced)), process.pieces(features, voiced.ravel() != 0)


def check_dimension(path: Path, ubm_dimension: int, dimension: int) -> None:
    if ubm_dimension != dimension:
        raise UserError(
            f"{path} has dimension {ubm_dimension}, but the front end gives {dimension}; "
            "set mfcc.conf and features.conf as they were for that UBM"
        )


def centre_file(ubm: Path, options: Map) -> Path:
    """The mixture that supervectors are measured from."""
    return ubm if options.posterior_scale == 1 else ubm.with_name(CENTRE_FILE)


def map_adapted(ubm: DiagGmm, centre: DiagGmm, speech: Iterable[Array], options: Map) -> tuple[Array, Array]:
    """An utterance's supervector and its counts, from the pieces of its speech."""
    pieces = every(speech, options.frame_subsampling)
    stats = total(ubm.statistics(piece, scale=options.posterior_scale) for piece in pieces)
    return supervector(centre, stats, options.relevance_factor).astype(np.float32), stats.counts.astype(np.float32)


def mean_vector(entries: Mapping[str, str], root: str) -> Array:
    return sum((values for _, values in read_all(entries, root)), np.zeros(1)) / len(entries)


def compute_supervectors(folder: Path, name: str, ubm: str, options: Any, into: str, frames: Any) -> list[Any]:
    settings, place = Map(**options), Path(into)
    gmm, centre = read_dubm(Path(ubm)), read_dubm(centre_file(Path(ubm), settings))
    with writing_ark(place / f"vector.{name}.ark") as vectors, writing_ark(place / f"counts.{name}.ark") as counts:
        for utterance, _, speech in read_frames(**frames):
            vector, utterance_counts = map_adapted(gmm, centre, speech, settings)
            vectors.write(utterance, vector)
            counts.write(utterance, utterance_counts)
    return [vectors.entries, counts.entries]


def accumulate(
    launcher: Launcher, title: str, frames: Frames, ubm: Path, options: Map, folder: Path, into: Path
) -> list[dict[str, str]]:
    """Have jobs write each utterance's supervector and counts `into` a folder. Returns the entries of both."""
    check_dimension(ubm, read_dubm(ubm).means.shape[1], frames.dimension)
    prefix = "" if into == folder else f"{into.name}."
    parts = enumerate(shards(list(frames.counts), 32), 1)
    tasks = [Task(folder, f"{prefix}{n}", {"frames": frames.part(part)}) for n, part in parts]
    results = launcher.run(title, compute_supervectors, tasks, {"ubm": ubm, "options": vars(options), "into": into})
    return [{key: entry for result in results for key, entry in result[n].items()} for n in (0, 1)]


@dataclasses.dataclass
class StoredStatistics:
    """Counts and whitened first-order statistics, as recovered from supervectors. The fields are JSON, for jobs."""

    ubm: str
    relevance: float
    root: str
    vectors: dict[str, str]
    counts: dict[str, str]

    def __post_init__(self) -> None:
        self.gmm = read_dubm(Path(self.ubm))

    def part(self, utterances: Iterable[str]) -> dict[str, Any]:
        """The fields for some of the utterances."""
        vectors = {u: self.vectors[u] for u in utterances}
        counts = {u: self.counts[u] for u in utterances}
        return {"ubm": self.ubm, "relevance": self.relevance, "root": self.root, "vectors": vectors, "counts": counts}

    def read(self, utterances: Sequence[str]) -> tuple[Array, Array]:
        """The (utterances, gaussians) counts and the (utterances, gaussians, dimension) first-order statistics."""
        vectors, counts = (read_matrix(entries, utterances, self.root) for entries in (self.vectors, self.counts))
        return counts, whitened_statistics(self.gmm, vectors, counts, self.relevance)
