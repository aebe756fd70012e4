"""What the steps share that start from the user's own data dir."""

import argparse
from functools import cached_property
from typing import ClassVar

from vcsvm.dirs.data import InputDir
from vcsvm.step import Step, path


class ImportingStep(Step):
    inputs: ClassVar = {"data": "a Kaldi data dir"}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "an scp or ark to read in place of the directory's own; may be repeated"
        parser.add_argument("--scp", type=path, action="append", default=[], metavar="FILE", help=about)

    @cached_property
    def data(self) -> InputDir:
        return self.data_dir(self.arguments.data, self.arguments.scp)
