#!/usr/bin/env python3
"""Train the universal background model. OUT holds final.dubm, and the front end that goes with it.

With a --posterior-scale below 1 it also holds centre.dubm, the centre of the tempered statistics.
"""

import argparse
import dataclasses
import shutil
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import _environment  # noqa: F401
from _gmm_training import Trainer

from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Features, Map, Ubm
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.frames import Frames, check_dimension
from vcsvm.dirs.models import CENTRE_FILE, UBM_FILE, ModelDir, conf_files
from vcsvm.errors import UserError
from vcsvm.gmm.supervector import centre_of
from vcsvm.io.dubm import read_dubm, write_dubm
from vcsvm.io.files import digest, signature
from vcsvm.io.output import Output
from vcsvm.io.reuse import Finished
from vcsvm.step import Step, path


class TrainUbm(Step):
    inputs: ClassVar = {"feats": "a data dir with feats.scp and vad.scp"}
    keys: ClassVar = {Features: (), Ubm: (), Map: ("posterior_scale",)}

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
        mapping = ModelDir(Path(self.arguments.mapping), "train_mapping")
        features = self.texts(Features)["features"]
        for name, value in mapping.settings["features"].items():
            if features[name] != value:
                raise UserError(f"{mapping.path} was trained with another {name}")
        return mapping

    def sources(self) -> list[Path]:
        return super().sources() if self.get(Features).feature_mapping else [Path(self.arguments.feats)]

    @property
    def given_ubm(self) -> Path | None:
        return (file := self.get(Ubm).ubm_file) and self.arguments.root / file

    def plan(self) -> Output:
        inputs = {"VAD": self.feats.identity("vad")}
        if self.mapping:
            inputs["feature mapping"] = self.mapping.identity
        options = stamped(self.get(Features))
        if self.given_ubm:
            inputs["UBM file"] = digest(signature(self.given_ubm))
            options |= stamped(self.get(Ubm), "ubm_file")
        else:
            options |= stamped(self.get(Ubm))
        options |= stamped(self.get(Map), "posterior_scale")
        settings = self.feats.settings | self.texts(Features, Ubm, Map)
        carried = conf_files(settings) | (self.mapping.files("*.dubm") if self.mapping else {})
        return Output(self.out, 1, options, inputs, self.about(settings), carried)

    def make(self, folder: Path) -> None:
        options = self.get(Ubm)
        frames = Frames(self.feats, self.get(Features), self.mapping.path if self.mapping else None)
        trainer = Trainer(self.launcher, folder, frames, options, "UBM", 1 if self.given_ubm else options.num_gauss)
        if trained := self._trained():
            for name in (UBM_FILE, "likelihood.txt"):
                shutil.copyfile(trained / name, folder / name)
        elif self.given_ubm:
            gmm = read_dubm(self.given_ubm)
            check_dimension(self.given_ubm, gmm.means.shape[1], frames.dimension)
            trainer.check_fit(gmm, self.given_ubm)
            write_dubm(folder / UBM_FILE, gmm)
        else:
            write_dubm(folder / UBM_FILE, trainer.train()[0])
        if (scale := self.get(Map).posterior_scale) != 1:
            gmm = read_dubm(folder / UBM_FILE)
            write_dubm(folder / CENTRE_FILE, centre_of(gmm, trainer.statistics(gmm, "centre", scale=scale)))

    def _trained(self) -> Path | None:
        """A folder that already has this UBM, perhaps with another posterior scale."""
        if self.arguments.force:
            return None
        finished = Finished([self.out, *self.arguments.reuse])
        options = {key: value for key, value in self.output.options.items() if key != "--posterior-scale"}
        for folder, stamp in finished.stamps.items():
            scale = {key: value for key, value in stamp["options"].items() if key == "--posterior-scale"}
            if dataclasses.replace(self.output, options=options | scale).fits(stamp) and finished.is_whole(folder):
                return folder
        return None


if __name__ == "__main__":
    TrainUbm.main()
