"""EM for a GMM on one data dir, with all passes over the data done by jobs.

The mixture is grown on a sample of bounded size. EM then streams over subsampled frames on disk, a few utterances at a
time, so memory does not grow with the corpus.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, runs, seeded
from vcsvm.conf.schema import Ubm
from vcsvm.dirs.frames import Frames, read_frames
from vcsvm.errors import UserError
from vcsvm.features.transforms import every
from vcsvm.gmm import em
from vcsvm.gmm.model import DiagGmm, Statistics, total
from vcsvm.io.ark import read_all, writing_ark
from vcsvm.io.files import write_lines
from vcsvm.io.npy import load_bundle, save_bundle
from vcsvm.io.output import scratch
from vcsvm.jobs.launcher import Launcher
from vcsvm.jobs.tasks import Task, shards
from vcsvm.progress import say

_INIT_FRAMES_PER_GAUSSIAN = 100
_JOINED_FRAMES = 1 << 14  # Each E-step has a fixed cost, so short utterances go together.


def check_enough_frames(frames: int, gaussians: int) -> None:
    if frames < em.MIN_FRAMES_PER_GAUSSIAN * gaussians:
        raise UserError(
            f"ubm.conf: {gaussians} Gaussians need {em.MIN_FRAMES_PER_GAUSSIAN * gaussians} speech frames, but after "
            f"subsampling there are at most {frames}; lower --num-gauss or --subsample, or check vad.conf"
        )


def subsample(folder: Path, name: str, step: int, seed: int, frames: dict[str, Any]) -> dict[str, str]:
    with writing_ark(scratch(folder) / f"{name}.ark") as ark:
        for utterance, count, speech in read_frames(**frames):
            first = int(seeded("subsample", seed, utterance).integers(min(step, count)))
            ark.write(utterance, np.concatenate([piece.copy() for piece in every(speech, step, first)]))
    return ark.entries


def grow(folder: Path, name: str, sample: Any, share: float, gaussians: int, floor_share: float, seed: int) -> None:
    pairs = read_all(sample, scratch(folder))
    frames = np.vstack([x[seeded("grow", seed, utterance).random(len(x)) < share] for utterance, x in pairs])
    floor = em.variance_floor(frames, floor_share)
    gmm = em.grow(frames, gaussians, floor, seed)
    save_bundle(scratch(folder) / f"{name}.npz", floor=floor, **dataclasses.asdict(gmm))


def accumulate(folder: Path, name: str, model: str, sample: Any, scale: float = 1.0) -> None:
    gmm = DiagGmm(**load_bundle(model))
    utterances = (frames for _, frames in read_all(sample, scratch(folder)))
    joined = (np.concatenate(run) for run in runs(utterances, len, _JOINED_FRAMES))
    stats = total(gmm.statistics(frames, True, scale) for frames in joined)
    save_bundle(scratch(folder) / f"{name}.npz", **dataclasses.asdict(stats))


class Trainer:
    def __init__(
        self, launcher: Launcher, folder: Path, frames: Frames, options: Ubm, title: str, gaussians: int
    ) -> None:
        self.launcher, self.folder, self.title = launcher, folder, title
        self.options, self.gaussians = options, gaussians
        self.count = sum(frames.counts.values()) // options.subsample
        check_enough_frames(self.count, gaussians)
        parts = enumerate(shards(list(frames.counts)))
        tasks = [Task(folder, f"sample{n}", {"frames": frames.part(part)}) for n, part in parts]
        entries = self.launcher.run(
            f"{title} frames", subsample, tasks, {"step": options.subsample, "seed": options.seed}
        )
        self.sample = {key: entry for part in entries for key, entry in part.items()}

    def statistics(
        self, gmm: DiagGmm, name: str, utterances: Sequence[str] | None = None, scale: float = 1.0
    ) -> Statistics:
        model = scratch(self.folder) / f"{name}.npz"
        save_bundle(model, **dataclasses.asdict(gmm))
        parts = enumerate(shards(utterances or list(self.sample)))
        tasks = [Task(self.folder, f"{name}.{n}", {"sample": {u: self.sample[u] for u in part}}) for n, part in parts]
        self.launcher.run(f"{self.title} {name}", accumulate, tasks, {"model": model, "scale": scale})
        bundles: Iterable[Any] = (load_bundle(scratch(self.folder) / f"{task.name}.npz") for task in tasks)
        return total(Statistics(**bundle) for bundle in bundles)

    def train(self) -> tuple[DiagGmm, Array]:
        """The mixture and its variance floor. The likelihood before each pass goes into likelihood.txt."""
        wanted = max(self.options.init_frames, _INIT_FRAMES_PER_GAUSSIAN * self.gaussians)
        arguments = {"sample": self.sample, "share": wanted / self.count, "gaussians": self.gaussians}
        arguments |= {"floor_share": self.options.variance_floor, "seed": self.options.seed}
        self.launcher.run_one(f"{self.title} splitting", grow, self.folder, **arguments)
        grown = load_bundle(scratch(self.folder) / "grow.npz")
        floor = grown.pop("floor")
        gmm = DiagGmm(**grown)
        history = []
        for number in range(1, self.options.num_iters + 1):
            stats = self.statistics(gmm, f"pass {number}")
            history.append(stats.log_likelihood / stats.frames)
            gmm = em.maximise(gmm, stats, floor)
        write_lines(self.folder / "likelihood.txt", (f"{value:.6f}" for value in history))
        say(f"log-likelihood per frame: {history[0]:.3f} before the first pass, {history[-1]:.3f} before the last")
        return gmm, floor

    def check_fit(self, gmm: DiagGmm, path: Path) -> None:
        """Compare the likelihood of a user's UBM with that of a single Gaussian fitted to the same frames."""
        stats = self.statistics(gmm, "likelihood")
        variance = stats.second.sum(axis=0) / stats.frames - (stats.first.sum(axis=0) / stats.frames) ** 2
        fit = stats.log_likelihood / stats.frames
        single = -0.5 * np.sum(np.log(2 * np.pi * np.maximum(variance, 1e-6)) + 1)
        write_lines(self.folder / "likelihood.txt", [f"{fit:.6f}"])
        say(f"{path}: log-likelihood per frame {fit:.3f}; a single Gaussian fitted to the frames has {single:.3f}")
        if fit < single:
            say("WARNING: the UBM fits worse than one Gaussian, so mfcc.conf or features.conf is not its front end")
