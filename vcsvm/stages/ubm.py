"""Stage 3: the UBM, and before it the GMMs of feature mapping.

The mixture is grown on a sample of bounded size. EM then streams over subsampled frames on disk,
one utterance at a time, so memory does not grow with the corpus.
"""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, seeded
from vcsvm.conf.schema import Features, Map, Ubm
from vcsvm.errors import UserError
from vcsvm.gmm import em
from vcsvm.gmm.model import DiagGmm, Statistics
from vcsvm.io.archive import Archive
from vcsvm.io.ark import writing_ark
from vcsvm.io.dubm import read_dubm, write_dubm
from vcsvm.io.files import write_lines
from vcsvm.io.npy import load_bundle, save_bundle
from vcsvm.jobs.progress import say
from vcsvm.jobs.tasks import Task, scratch, shards
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan
from vcsvm.stages.frames import Frames, read_frames

UBM_FILE = "final.dubm"
_INIT_FRAMES_PER_GAUSSIAN = 100


def check_enough_frames(frames: int, gaussians: int) -> None:
    if frames < em.MIN_FRAMES_PER_GAUSSIAN * gaussians:
        raise UserError(
            f"ubm.conf: {gaussians} Gaussians need {em.MIN_FRAMES_PER_GAUSSIAN * gaussians} speech frames, but after "
            f"subsampling there are at most {frames}; lower --num-gauss or --subsample, or check vad.conf"
        )


def check_ubm_dimension(gmm: DiagGmm, dimension: int, path: Path) -> None:
    if gmm.means.shape[1] != dimension:
        raise UserError(
            f"{path} has dimension {gmm.means.shape[1]}, but the front end gives {dimension}; "
            "set mfcc.conf and features.conf as they were for that UBM"
        )


def subsample(folder: Path, name: str, step: int, seed: int, frames: dict[str, Any]) -> dict[str, str]:
    with writing_ark(scratch(folder) / f"{name}.ark") as ark:
        for utterance, speech in read_frames(frames):
            ark.write(utterance, speech[seeded("subsample", seed, utterance).integers(min(step, len(speech))) :: step])
    return ark.entries


def grow(folder: Path, name: str, sample: Any, share: float, gaussians: int, floor_share: float, seed: int) -> None:
    archive = Archive(*sample)
    pairs = zip(archive.entries, archive.read(), strict=True)
    frames = np.vstack([x[seeded("grow", seed, utterance).random(len(x)) < share] for utterance, x in pairs])
    floor = em.variance_floor(frames, floor_share)
    gmm = em.grow(frames, gaussians, floor, seeded("split", seed))
    save_bundle(scratch(folder) / f"{name}.npz", floor=floor, **dataclasses.asdict(gmm))


def _total(parts: Iterable[Statistics]) -> Statistics:
    return functools.reduce(operator.add, parts)


def accumulate(folder: Path, name: str, model: str, sample: Any) -> None:
    gmm = DiagGmm(**load_bundle(model))
    stats = _total(gmm.statistics(frames, second_order=True) for frames in Archive(*sample).read())
    save_bundle(scratch(folder) / f"{name}.npz", **dataclasses.asdict(stats))


class _Trainer:
    """EM on one set, with all passes over the data done by jobs."""

    def __init__(self, experiment: Experiment, folder: Path, frames: Frames, title: str) -> None:
        self.run, self.folder, self.title = experiment.launcher.run, folder, title
        self.options = experiment.settings.get(Ubm)
        self.count = sum(frames.counts.values()) // self.options.subsample
        parts = enumerate(shards(list(frames.counts)))
        tasks = [Task(folder, f"sample{n}", {"frames": frames.part(part)}) for n, part in parts]
        shared = {"step": self.options.subsample, "seed": self.options.seed}
        entries = self.run(f"{title} frames", subsample, tasks, shared)
        self.sample = Archive(scratch(folder), {key: entry for part in entries for key, entry in part.items()})

    def statistics(self, gmm: DiagGmm, name: str, utterances: Sequence[str] | None = None) -> Statistics:
        model = scratch(self.folder) / f"{name}.npz"
        save_bundle(model, **dataclasses.asdict(gmm))
        parts = enumerate(shards(utterances or list(self.sample.entries)))
        tasks = [Task(self.folder, f"{name}.{n}", {"sample": self.sample.part(part)}) for n, part in parts]
        self.run(f"{self.title} {name}", accumulate, tasks, {"model": model})
        bundles: Iterable[Any] = (load_bundle(scratch(self.folder) / f"{task.name}.npz") for task in tasks)
        return _total(Statistics(**bundle) for bundle in bundles)

    def train(self, gaussians: int) -> tuple[DiagGmm, Array]:
        """The mixture and its variance floor. The likelihood before each pass goes into likelihood.txt."""
        wanted = max(self.options.init_frames, _INIT_FRAMES_PER_GAUSSIAN * gaussians)
        arguments = {"sample": self.sample.part(self.sample.entries), "share": wanted / self.count}
        arguments |= {"gaussians": gaussians, "floor_share": self.options.variance_floor, "seed": self.options.seed}
        self.run(f"{self.title} splitting", grow, [Task(self.folder, "grown", arguments)])
        grown = load_bundle(scratch(self.folder) / "grown.npz")
        floor = grown.pop("floor")
        gmm, history = DiagGmm(**grown), []
        for number in range(1, self.options.num_iters + 1):
            stats = self.statistics(gmm, f"pass {number}")
            history.append(stats.log_likelihood / stats.frames)
            gmm = em.maximise(gmm, stats, floor)
        write_lines(self.folder / "likelihood.txt", (f"{value:.6f}" for value in history))
        say(f"log-likelihood per frame: {history[0]:.3f} before the first pass, {history[-1]:.3f} before the last")
        return gmm, floor


def _trainer(experiment: Experiment, folder: Path, frames: Frames, title: str, gaussians: int) -> _Trainer:
    check_enough_frames(sum(frames.counts.values()) // experiment.settings.get(Ubm).subsample, gaussians)
    return _Trainer(experiment, folder, frames, title)


def _train_mapping(experiment: Experiment, frames: Frames, folder: Path) -> None:
    gaussians, labels = experiment.settings.get(Features).mapping_num_gauss, experiment.roles.ubm.utt2chan
    trainer = _trainer(experiment, folder, frames, "mapping", gaussians)
    root, floor = trainer.train(gaussians)
    write_dubm(folder / "root.dubm", root)
    channels = sorted({labels[utterance] for utterance in frames.counts})
    for number, channel in enumerate(channels, 1):
        stats = trainer.statistics(root, f"channel {number}", [u for u in frames.counts if labels[u] == channel])
        adapted = em.adapt(root, stats, experiment.settings.get(Map).relevance_factor, floor)
        write_dubm(folder / f"channel.{number}.dubm", adapted)
    write_lines(folder / "channels", (f"{number} {channel}" for number, channel in enumerate(channels, 1)))


def _adopt(experiment: Experiment, frames: Frames, folder: Path, path: Path) -> DiagGmm:
    """A user's UBM, with its likelihood beside that of the simplest model of the same frames."""
    gmm, trainer = read_dubm(path), _trainer(experiment, folder, frames, "UBM", 1)
    check_ubm_dimension(gmm, frames.dimension, path)
    stats = trainer.statistics(gmm, "likelihood")
    variance = stats.second.sum(axis=0) / stats.frames - (stats.first.sum(axis=0) / stats.frames) ** 2
    found, single = (
        stats.log_likelihood / stats.frames,
        -0.5 * np.sum(np.log(2 * np.pi * np.maximum(variance, 1e-6)) + 1),
    )
    write_lines(folder / "likelihood.txt", [f"{found:.6f}"])
    say(f"{path}: log-likelihood per frame {found:.3f}; a single Gaussian fitted to the same frames has {single:.3f}")
    if found < single:
        say("WARNING: the UBM fits worse than one Gaussian, so mfcc.conf or features.conf is not its front end")
    return gmm


def train_ubm(experiment: Experiment) -> None:
    if not experiment.speech_systems:
        return say("not needed for vectors")
    plan, data, options = Plan(experiment), experiment.roles.ubm, experiment.settings.get(Ubm)
    if (mapping := plan.mapping()) and not mapping.is_current():
        frames = Frames(plan, data, before_mapping=True)
        with mapping.building() as folder:
            _train_mapping(experiment, frames, folder)
    if plan.ubm().is_current():
        return say("up to date")
    frames = Frames(plan, data)
    with plan.ubm().building() as folder:
        if options.ubm_file:
            gmm = _adopt(experiment, frames, folder, experiment.roles.resolve(options.ubm_file))
        else:
            gmm = _trainer(experiment, folder, frames, "UBM", options.num_gauss).train(options.num_gauss)[0]
        write_dubm(folder / UBM_FILE, gmm)
    return None
