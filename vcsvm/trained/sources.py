"""From a recording to its vector, as stages 2 to 5 go. Each class is built from a `spec` that system.json holds."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from vcsvm.arrays import Array, blocks, seeded, single_precision
from vcsvm.backend.preparation import joined
from vcsvm.conf.options import from_text
from vcsvm.conf.schema import Features, Map, Mfcc, Speech, Vad
from vcsvm.data.detection import Detection, detect, detector_input, levelled_cepstra
from vcsvm.data.samples import mfcc_extractor
from vcsvm.dirs.frames import centre_file, front_end, map_adapted
from vcsvm.dirs.models import UBM_FILE
from vcsvm.errors import UserError
from vcsvm.evaluation.conditions import Profiles
from vcsvm.features.vad import energy_vad
from vcsvm.gmm.supervector import whitened_statistics
from vcsvm.io import npy
from vcsvm.io.dubm import read_dubm
from vcsvm.jobs.machine import cores
from vcsvm.neural.audio import levelled_speech, network_input
from vcsvm.neural.network import Network
from vcsvm.systems import system_named
from vcsvm.systems.neural import Neural
from vcsvm.trained.recordings import Recording

Spec = Mapping[str, Any]
_SAMPLES_AT_ONCE = 1 << 20


class Source(Protocol):
    def vector(self, recording: Recording) -> Array | None:
        """None if it has too little speech."""

    def speech_frames(self, recording: Recording) -> int:
        """0 if that is not known."""


class Given:
    def __init__(self, home: Path, spec: Spec) -> None:
        self.dimension = spec["dimension"]

    def vector(self, recording: Recording) -> Array | None:
        if recording.values is None:
            raise UserError(f"{recording.name}: is audio, but this system takes embeddings, as .npy, .npz or text")
        values = recording.values
        if recording.may_be_crops and values.ndim == 2 and values.shape[1] == self.dimension and len(values):
            values = values.mean(axis=0)
        if values.squeeze().shape not in ((self.dimension,), ()) or values.size != self.dimension:
            shape = values.shape
            raise UserError(f"{recording.name}: has the shape {shape}, but this system takes ({self.dimension},)")
        return values.ravel() if values.any() else None

    def speech_frames(self, recording: Recording) -> int:
        return 0


def _detection(recording: Recording, options: Speech, channel: int) -> Detection:
    """The speech detector's result. The recording must be audio."""
    assert recording.samples
    samples = recording.samples(detector_input(channel))
    return recording.remembered((options, channel), lambda: detect([samples], options))


class Embeddings:
    """Those of a pretrained network."""

    def __init__(self, home: Path, spec: Spec) -> None:
        self._file, self._spec = home / spec["file"], spec
        self.detects = "speech" in spec["settings"]
        self._detector = from_text(Speech, spec["settings"].get("speech", {}))

    @cached_property
    def _network(self) -> Network:
        return Network(self._file, from_text(Neural, self._spec["settings"]["neural"]), cores())

    @cached_property
    def reading(self) -> Mfcc:
        return network_input(self._network.rate, self._spec["highest_rate"], self._spec["channel"])

    def detection(self, recording: Recording) -> Detection:
        return _detection(recording, self._detector, self._spec["channel"])

    def _embedding(self, recording: Recording) -> Array | None:
        if not recording.samples:
            raise UserError(f"{recording.name}: is no audio; this system needs samples with their rate, or a file")
        samples, rate = recording.samples(self.reading), self.reading.sample_frequency
        pieces: Iterable[Array] = (samples[part] for part in blocks(len(samples), _SAMPLES_AT_ONCE))
        if self.detects:
            detection = self.detection(recording)
            pieces = levelled_speech(pieces, rate, detection.frames, detection.gain)
        return self._network.embed(pieces, rate)

    def vector(self, recording: Recording) -> Array | None:
        return recording.remembered(self._file, lambda: self._embedding(recording))

    def speech_frames(self, recording: Recording) -> int:
        """In frames of 10 ms."""
        return round(100 * self.detection(recording).seconds)

    def profile(self, recording: Recording) -> Profiles:
        return Profiles.without_supervectors(self.detection(recording).quality[None])


class Supervectors:
    def __init__(self, home: Path, spec: Spec) -> None:
        self.folder = home / spec["folder"]
        settings = spec["settings"]
        self.mfcc = from_text(Mfcc, settings["mfcc"]) if "mfcc" in settings else None
        self.vad = from_text(Vad, settings["vad"]) if "vad" in settings else None
        self.detects = "speech" in settings
        self._detector = from_text(Speech, settings.get("speech", {}))
        self.features = from_text(Features, settings["features"])
        self.map = from_text(Map, settings["map"])
        self.ubm = read_dubm(self.folder / UBM_FILE)
        self.centre = read_dubm(centre_file(self.folder / UBM_FILE, self.map))
        self._front_end = front_end(self.features, self.folder)
        self._extractor = mfcc_extractor(self.mfcc) if self.mfcc else None

    def detection(self, recording: Recording) -> Detection:
        assert self.mfcc
        return _detection(recording, self._detector, self.mfcc.channel)

    def _cepstra(self, recording: Recording) -> tuple[Array, Array | None]:
        """The cepstra, and the decisions of the speech detector or those that came with the features."""
        if recording.samples and self.mfcc and self._extractor:
            samples, dither = recording.samples(self.mfcc), seeded("dither", recording.seed)
            if not self.detects:
                return self._extractor(samples, dither), None
            detection = self.detection(recording)
            return levelled_cepstra(self._extractor, [samples], dither, detection.frames, detection.gain)
        if recording.values is None:
            raise UserError(f"{recording.name}: is audio, but this system was trained on features, and takes those")
        values, dimension = recording.values, self.ubm.means.shape[1]
        if values.size and (values.ndim != 2 or self._front_end.dimension(values.shape[1]) != dimension):
            columns = dimension // (self.features.delta_order + 1) + self.features.drop_c0
            wanted = f"features of shape (frames, {columns})"
            if self.mfcc:
                wanted = f"samples with their rate, or {wanted}"
            raise UserError(f"{recording.name}: has the shape {values.shape}, but this system takes {wanted}")
        return values, recording.voiced

    def _speech(self, recording: Recording) -> Array:
        cepstra, voiced = recording.remembered((self.mfcc, self.detects), lambda: self._cepstra(recording))
        if voiced is None and not self.vad:
            raise UserError(f"{recording.name}: this system needs VAD decisions: a vad.scp, or a .npz of feats and vad")
        if voiced is None:
            voiced = energy_vad(cepstra[..., :1].ravel(), *vars(self.vad).values())
        if len(voiced) != len(cepstra):
            raise UserError(f"{recording.name}: has {len(cepstra)} frames, but {len(voiced)} VAD decisions in vad.scp")
        return self._front_end(cepstra, voiced) if voiced.sum() >= self.features.min_frames else cepstra[:0]

    def speech(self, recording: Recording) -> Array:
        """The frames that the UBM sees; none if there are too few."""
        return recording.remembered(self.folder, lambda: self._speech(recording))

    def speech_frames(self, recording: Recording) -> int:
        return len(self.speech(recording))

    def adapted(self, speech: Array) -> tuple[Array, Array]:
        return map_adapted(self.ubm, self.centre, [speech], self.map)

    def of(self, recording: Recording) -> tuple[Array, Array]:
        """The supervector and the counts of a recording with speech."""
        return recording.remembered((self.folder, self.map), lambda: self.adapted(self.speech(recording)))

    def vector(self, recording: Recording) -> Array | None:
        return self.of(recording)[0] if self.speech_frames(recording) else None

    def profile(self, recording: Recording) -> Profiles:
        """Of audio with speech."""
        supervector, counts = self.of(recording)
        quality = self.detection(recording).quality
        return Profiles.of(quality[None], supervector[None], counts[None], self.centre.weights)

    def statistics(self, adapted: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Counts and whitened first-order statistics."""
        vectors, counts = map(np.stack, zip(*adapted, strict=True))
        return counts, whitened_statistics(self.centre, vectors, counts, self.map.relevance_factor)


class Factors:
    def __init__(self, home: Path, spec: Spec) -> None:
        self.supervectors, self._spec, self._home = Supervectors(home, spec["supervectors"]), spec, home

    @cached_property
    def _extract(self) -> Any:
        extractor = system_named(self._spec["system"]).extractor
        assert extractor
        return extractor.load(npy.load_bundle(self._home / self._spec["file"]))

    def vector(self, recording: Recording) -> Array | None:
        if not self.speech_frames(recording):
            return None
        return single_precision(self._extract(*self.supervectors.statistics([self.supervectors.of(recording)]))[0])

    def speech_frames(self, recording: Recording) -> int:
        return self.supervectors.speech_frames(recording)


class Joined:
    def __init__(self, home: Path, spec: Spec) -> None:
        self.streams = [source_of(home, stream) for stream in spec["streams"]]
        self.means = [npy.load(home, name) for name in spec["means"]]

    def vector(self, recording: Recording) -> Array | None:
        vectors = [stream.vector(recording) for stream in self.streams]
        return None if all(vector is None for vector in vectors) else joined(vectors, self.means)

    def speech_frames(self, recording: Recording) -> int:
        return self.streams[0].speech_frames(recording)


def first_front_end(source: Source) -> Supervectors | Embeddings | None:
    """What first reads a recording for a source; None for a user's own embeddings."""
    if isinstance(source, Joined):
        return first_front_end(source.streams[0])
    if isinstance(source, Factors):
        return source.supervectors
    return source if isinstance(source, Supervectors | Embeddings) else None


def source_of(home: Path, spec: Spec) -> Source:
    kinds: dict[str, Any] = {kind.__name__: kind for kind in (Given, Embeddings, Supervectors, Factors, Joined)}
    return kinds[spec["kind"]](home, spec)
