"""Recipes: folders with a local/prepare_NAME.py that writes data directories.

That module has a dataclass `Options`, read from NAME.conf and from run.sh's command line, and a
function `prepare(experiment, options)`. If `Options` has a `condition`, it names a subfolder of
the recipe's conf/ that overrides the rest, and the default data and experiment directories.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from vcsvm.errors import UserError
from vcsvm.jobs.worker import import_file


def root() -> Path:
    """The directory that holds run.sh and conf/."""
    if "VCSVM_ROOT" not in os.environ:
        raise UserError("the environment is not set up; run `. ./path.sh` in the recipe directory first")
    return Path(os.environ["VCSVM_ROOT"])


@dataclass(frozen=True)
class Recipe:
    folder: Path

    @property
    def _source(self) -> Path:
        sources = list(self.folder.glob("local/prepare_*.py"))
        if len(sources) != 1:
            raise UserError(f"{self.folder} is no recipe: it needs exactly one local/prepare_NAME.py")
        return sources[0]

    @property
    def name(self) -> str:
        return self._source.stem.removeprefix("prepare_")

    @property
    def conf_name(self) -> str:
        return f"{self.name}.conf"

    @property
    def module(self) -> ModuleType:
        return import_file(self._source)


def all_recipes() -> list[Recipe]:
    return [Recipe(root()), *(Recipe(source.parents[1]) for source in sorted(root().glob("egs/*/local/prepare_*.py")))]
