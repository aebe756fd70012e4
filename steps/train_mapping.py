#!/usr/bin/env python3
"""Train the GMMs of Reynolds's feature mapping: a root, and one for each channel of utt2chan."""

import dataclasses
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import _environment  # noqa: F401
from _gmm_training import Trainer

from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Features, Map, Ubm
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.frames import Frames
from vcsvm.gmm import em
from vcsvm.io.dubm import write_dubm
from vcsvm.io.files import digest, write_lines
from vcsvm.io.output import Output
from vcsvm.step import Step


class TrainMapping(Step):
    inputs: ClassVar = {"feats": "a data dir with feats.scp, vad.scp and utt2chan"}
    keys: ClassVar = {
        Features: ("drop_c0", "rasta", "delta_order", "delta_window", "mapping_num_gauss", "min_frames"),
        Ubm: ("num_iters", "subsample", "init_frames", "variance_floor", "seed"),
        Map: ("relevance_factor",),
    }

    @cached_property
    def feats(self) -> InputDir:
        return self.data_dir(self.arguments.feats)

    def plan(self) -> Output:
        options = {"--feature-mapping": "true"}
        for section, names in self.keys.items():
            options |= stamped(self.get(section), *names)
        inputs = {"VAD": self.feats.identity("vad"), "utt2chan": digest(self.feats.utt2chan)}
        return Output(self.out, 1, options, inputs, self.about(self.feats.settings | self.texts(Features)))

    def make(self, folder: Path) -> None:
        features = self.get(Features)
        frames = Frames(self.feats, dataclasses.replace(features, norm="none"), None)
        labels = self.feats.channels(frames.counts, "feature mapping")
        trainer = Trainer(self.launcher, folder, frames, self.get(Ubm), "mapping", features.mapping_num_gauss)
        root, floor = trainer.train()
        write_dubm(folder / "root.dubm", root)
        channels = sorted(set(labels.values()))
        for number, channel in enumerate(channels, 1):
            stats = trainer.statistics(root, f"channel {number}", [u for u in labels if labels[u] == channel])
            write_dubm(folder / f"channel.{number}.dubm", em.adapt(root, stats, self.get(Map).relevance_factor, floor))
        write_lines(folder / "channels", (f"{number} {channel}" for number, channel in enumerate(channels, 1)))


if __name__ == "__main__":
    TrainMapping.main()
