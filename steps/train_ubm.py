#!/usr/bin/env python3
"""Train the universal background model. OUT holds final.dubm, and the front end that goes with it."""

import argparse
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import _environment  # noqa: F401

from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Features, Ubm
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.models import UBM_FILE, ModelDir, conf_files
from vcsvm.errors import UserError
from vcsvm.io.files import digest, signature
from vcsvm.io.output import Output
from vcsvm.step import Step, path


class TrainUbm(Step):
    inputs: ClassVar = {"feats": "a data dir with feats.scp and vad.scp"}
    keys: ClassVar = {Features: (), Ubm: ()}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "what train_mapping.py wrote; used if --feature-mapping is true"
        parser.add_argument("--mapping", type=path, default="", metavar="DIR", help=about)

    @cached_property
    def feats(self) -> InputDir:
        return self.data_dir(self.arguments.feats)

    @cached_property
    def mapping(self) -> ModelDir | None:
        if not self.get(Features).feature_mapping:
            return None
        if not self.arguments.mapping:
            raise UserError("--feature-mapping needs --mapping, with the output of steps/train_mapping.py")
        mapping, own = ModelDir(Path(self.arguments.mapping), "train_mapping"), self.texts(Features)["features"]
        if odd := [name for name, value in mapping.settings["features"].items() if own[name] != value]:
            raise UserError(f"{mapping.path} was trained with another {odd[0]}")
        return mapping

    @property
    def given_ubm(self) -> Path | None:
        return (file := self.get(Ubm).ubm_file) and self.arguments.root / file

    def plan(self) -> Output:
        inputs = {"VAD": self.feats.identity("vad")}
        inputs |= {"feature mapping": self.mapping.identity} if self.mapping else {}
        inputs |= {"UBM file": digest(signature(self.given_ubm))} if self.given_ubm else {}
        options = stamped(self.get(Features)) | stamped(self.get(Ubm), *["ubm_file"] * bool(self.given_ubm))
        settings = self.feats.settings | self.texts(Features, Ubm)
        carried = conf_files(settings) | (self.mapping.files("*.dubm") if self.mapping else {})
        return Output(self.out, 1, options, inputs, self.about(settings), carried)

    def make(self, folder: Path) -> None:
        from _gmm_training import Trainer

        from vcsvm.dirs.frames import Frames, check_dimension
        from vcsvm.io.dubm import read_dubm, write_dubm

        options, frames = (
            self.get(Ubm),
            Frames(self.feats, self.get(Features), self.mapping.path if self.mapping else None),
        )
        if self.given_ubm:
            gmm = read_dubm(self.given_ubm)
            check_dimension(self.given_ubm, gmm.means.shape[1], frames.dimension)
            Trainer(self.launcher, folder, frames, options, "UBM", 1).judge(gmm, self.given_ubm)
        else:
            gmm = Trainer(self.launcher, folder, frames, options, "UBM", options.num_gauss).train()[0]
        write_dubm(folder / UBM_FILE, gmm)


if __name__ == "__main__":
    TrainUbm.main()
