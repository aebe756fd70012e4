"""Copy what one system of an experiment needs at one point. It follows the stamps back from the dev scores."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, blocks, encode
from vcsvm.backend.points import Point
from vcsvm.backend.score_norm import on_others
from vcsvm.conf.options import from_text
from vcsvm.conf.schema import Map, Subspace, Svm, Sweep
from vcsvm.conf.sweep import scoring_of, shared_options
from vcsvm.dirs.cohort import cohort_among
from vcsvm.dirs.data import InputDir, moved
from vcsvm.dirs.frames import mean_vector, read_frames
from vcsvm.dirs.models import ModelDir, check_same_space
from vcsvm.dirs.profiles import first_vectors_behind
from vcsvm.dirs.scores import ScoreDir
from vcsvm.dirs.statistics import StatisticsOf
from vcsvm.errors import UserError
from vcsvm.io import npy
from vcsvm.io.ark import read_all
from vcsvm.io.files import digest, write_text
from vcsvm.neural.model_file import model_checksum, model_file
from vcsvm.systems.gmm import Gmm
from vcsvm.trained.back_end import tuned_for_export
from vcsvm.trained.parts import GmmPart

_FRONT_END = "speech", "mfcc", "vad", "features", "map"  # Their values hold no path.


def _unchanged(path: Path, actual: object, expected: object) -> None:
    if actual != expected:
        raise UserError(f"{path} has changed since dev was scored; run the experiment to its end, and export again")


def _place(path: str, output: InputDir) -> Path:
    """The present place of an input that the output's stamp names."""
    return Path(moved(path, output.about, output.path))


@dataclass
class Copier:
    home: Path
    speech_frames: list[int] = field(default_factory=list)  # Of the first part's dev utterances.
    takes_audio: bool = False
    _names: dict[str, str] = field(default_factory=dict)

    def _name(self, kind: str, identity: object) -> str:
        """Parts that share a model share its copy."""
        return self._names.setdefault(digest([kind, identity]), f"{kind}{len(self._names) + 1}")

    def _supervectors(self, model: ModelDir, feats: InputDir, options: dict[str, str]) -> dict[str, Any]:
        settings = {name: values for name, values in (model.settings | {"map": options}).items() if name in _FRONT_END}
        if "mfcc" in settings:  # The few settings in which dev may differ from train are dev's.
            self.takes_audio = True
            settings["mfcc"] = feats.settings.get("mfcc", settings["mfcc"])
        if feats.settings.keys() & {"vad", "speech"}:  # So is the way in which speech is found.
            settings = {name: values for name, values in settings.items() if name not in ("vad", "speech")}
            settings |= {name: values for name, values in feats.settings.items() if name in ("vad", "speech")}
        folder = self.home / self._name("ubm", [model.ubm, settings | {"map": None}])
        folder.mkdir(exist_ok=True)
        for name, content in model.files("*.dubm").items():
            write_text(folder / name, content)
        if not self.speech_frames:
            self.speech_frames = list(StatisticsOf(model, feats, from_text(Map, options)).frames().counts.values())
        return {"kind": "Supervectors", "folder": folder.name, "settings": settings}

    def _joined_source(self, vectors: InputDir) -> dict[str, Any]:
        """The spec of what steps/join_vectors.py made."""
        arguments = vectors.about["arguments"]
        streams = [InputDir(_place(path, vectors), vectors.root) for path in arguments["vectors"]]
        centres = [InputDir(_place(path, vectors), vectors.root) for path in arguments["centre"]]
        _unchanged(centres[0].path, digest([centre.identity("vectors") for centre in centres]), vectors.about["space"])
        means = [self._name("mean", centre.identity("vectors")) for centre in centres]
        for name, centre in zip(means, centres, strict=True):
            if not (self.home / f"{name}.npy").exists():
                npy.save(self.home, **{name: mean_vector(centre.vectors.entries, vectors.root)})
        sources = [self._source(stream, 0) for stream in streams]
        if any(source["kind"] == "Given" for source in sources):
            raise UserError(f"{vectors.path}: joins embeddings that no step here extracted, so it cannot be exported")
        return {"kind": "Joined", "streams": sources, "means": means}

    def _embeddings(self, vectors: InputDir) -> dict[str, Any]:
        """The spec of what steps/extract_embeddings.py made."""
        self.takes_audio = True
        network = model_file(moved(vectors.about["arguments"]["model"], vectors.about, vectors.path))
        checksum, options = model_checksum(network), vectors.stamp["options"]
        _unchanged(network, checksum, vectors.stamp["inputs"]["network"])
        file = f"{self._name('network', checksum)}.onnx"
        shutil.copyfile(network, self.home / file)
        settings = vectors.settings | {"neural": vectors.settings["neural"] | {"--model": ""}}
        if "speech" in settings and not self.speech_frames:
            detections = read_all(vectors.made_from("speech").stored("speech.scp"), "")
            self.speech_frames = [2 * int(frames.sum()) for _, frames in detections]  # Its frames are of 20 ms.
        reading = {"highest_rate": float(options["--highest-rate"]), "channel": int(options["--channel"])}
        return {"kind": "Embeddings", "file": file, "settings": settings, **reading}

    def _source(self, vectors: InputDir, dimension: int) -> dict[str, Any]:
        step, arguments = vectors.about.get("step"), vectors.about.get("arguments", {})
        if step == "join_vectors":
            return self._joined_source(vectors)
        if step == "extract_embeddings":
            return self._embeddings(vectors)
        if step != "extract_vectors":
            return {"kind": "Given", "dimension": dimension}
        model = ModelDir(_place(arguments["model"], vectors), "train_ubm", "train_factors")
        _unchanged(
            model.path, model.identity, vectors.stamp["inputs"].get("extractor") or vectors.stamp["inputs"]["UBM"]
        )
        feats = InputDir(_place(arguments["feats"], vectors), vectors.root)
        if "VAD" in vectors.stamp["inputs"]:
            _unchanged(feats.path, feats.identity("vad"), vectors.stamp["inputs"]["VAD"])
        spec = self._supervectors(model, feats, vectors.settings["map"])
        if "system" not in model.about:
            return spec
        file = f"{self._name('extractor', model.identity)}.npz"
        write_text(self.home / file, (model.path / "model.npz").read_bytes())
        return {"kind": "Factors", "supervectors": spec, "system": model.about["system"], "file": file}

    def _vector_part(self, dev: ScoreDir, point: Point, folder: Path, allowed_error: float) -> dict[str, Any]:
        model, vectors = ModelDir(Path(dev.arguments["backend"]), "train_subspaces"), dev.trial_set.data
        assert isinstance(vectors, InputDir)
        _unchanged(model.path, model.identity, dev.index["model"])
        check_same_space(vectors, model.about, model.path)
        svm, sweep = from_text(Svm, dev.settings["svm"]), from_text(Sweep, dev.settings["sweep"])
        subspace = from_text(Subspace, dev.settings["subspace"])
        options = shared_options(svm, sweep, subspace) | scoring_of(point, svm)
        cohort = None if options["score_norm"] == "none" else model.back_end.cohort([*model.background()], options)
        tuned = tuned_for_export(model.back_end, point, options, cohort, dev, allowed_error)
        npy.save(folder, **tuned.stored_arrays)
        return {
            "source": self._source(vectors, tuned.dimension),
            "point": point.json,
            "options": options,
            "info": tuned.info,
        }

    def _gmm_part(self, dev: ScoreDir, folder: Path) -> dict[str, Any]:
        ubm, root = ModelDir(Path(dev.arguments["ubm"]), "train_ubm"), dev.arguments["root"]
        _unchanged(ubm.path, ubm.identity, dev.index["model"][0])
        source = self._supervectors(ubm, InputDir(Path(dev.arguments["feats"]), root), dev.settings["map"])
        spec = {"folder": folder.name, "source": source, "options": dev.settings["gmm"]}
        part = GmmPart(self.home, spec)
        if part.norm.name != "none":
            cohort = StatisticsOf(
                ubm, InputDir(Path(dev.arguments["cohort"]), root), from_text(Map, dev.settings["map"])
            )
            _unchanged(cohort.feats.path, cohort.identity, dev.index["model"][2]["cohort"])
            frames = cohort.frames()
            chosen = cohort_among(cohort.feats, frames.counts, from_text(Gmm, dev.settings["gmm"]).cohort_size)
            speech = [np.concatenate([*pieces]) for *_, pieces in read_frames(**frames.part(chosen))]
            offsets = part.offsets([[frames] for frames in speech])
            if part.norm.by_model:
                part.arrays |= {
                    "frames": np.vstack(speech),
                    "ends": np.cumsum([len(utterance) for utterance in speech]),
                }
            speakers = encode([cohort.feats.person(u) or u for u in chosen])

            def on_other_speakers() -> list[Array]:
                shares = blocks(len(speech), 500)
                return [np.hstack([on_others(part.on_cohort(offsets[s]), speakers[s], speakers) for s in shares])]

            moments = part.norm.of_cohort(len(speech), on_other_speakers)
            npy.save(folder, **part.arrays, cohort_weights=offsets, cohort_moments=moments.T)
        return spec

    def profile_source(self, dev: ScoreDir) -> dict[str, Any]:
        """The spec of the vectors from which the conditions of dev's trials were computed."""
        vectors = dev.trial_set.data
        assert isinstance(vectors, InputDir)
        return self._source(first_vectors_behind(vectors), 0)

    def part(self, dev: ScoreDir, point: Point, allowed_error: float) -> dict[str, Any]:
        """Copy one part, whose scores may move by `allowed_error`. Returns its spec, without the calibration."""
        folder = self.home / self._name("part", [dev.system, point])
        folder.mkdir()
        if "backend" in dev.arguments:
            spec = self._vector_part(dev, point, folder, allowed_error)
        else:
            spec = self._gmm_part(dev, folder)
        return {"system": dev.system, "folder": folder.name} | spec
