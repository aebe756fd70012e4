"""Recipes: folders with a local/prepare_NAME.py that writes data directories.

That module has a dataclass `Options`, read from NAME.conf and from run.sh's command line, and a
function `prepare(target, options)`. If `Options` has a `condition`, it names a subfolder of
the recipe's conf/ that overrides the rest, and the default data and experiment directories. A `variant` is added
to the names of those two.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from vcsvm.edits import Edits, edits_behind
from vcsvm.errors import UserError
from vcsvm.io.output import STAMP, Output
from vcsvm.jobs.launcher import Launcher
from vcsvm.jobs.tasks import import_file
from vcsvm.progress import say

# Said of the data at the top of every report.
DESCRIPTION = "description.txt"


def root() -> Path:
    """The directory that holds run.sh and conf/."""
    if "VCSVM_ROOT" not in os.environ:
        raise UserError("the environment is not set up; run `. ./path.sh` in the recipe directory first")
    return Path(os.environ["VCSVM_ROOT"])


def scripts_home() -> Path:
    """Where the steps and conf files of this very package are: in its wheel, or in its checkout."""
    package = Path(__file__).parent
    return package / "template" if (package / "template").is_dir() else package.parent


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

    @property
    def code(self) -> Edits:
        return edits_behind([self._source], root())


def all_recipes() -> list[Recipe]:
    return [Recipe(root()), *(Recipe(source.parents[1]) for source in sorted(root().glob("egs/*/local/prepare_*.py")))]


@dataclass
class Target:
    """Where a recipe is to write its data, and what it has to do so."""

    data: Path
    recipe: Recipe
    launcher: Launcher
    force: bool


@contextmanager
def writing_data(target: Target, version: int, options: Mapping[str, str], corpus: str = "") -> Iterator[Path | None]:
    """The folder that will become --data, or None if that is up to date. `corpus` is a digest of its sources."""
    data = target.data
    if data.is_dir() and any(data.iterdir()) and not (data / STAMP).exists():
        raise UserError(
            f"{data} holds files that stage 0 did not write; give --data a new directory, "
            "or start at --stage 1 to use them as they are"
        )
    # The path is part of the key, because wav.scp holds it.
    output = Output(data, version, {**options, "--data": str(data)}, {"corpus": corpus}, code=target.recipe.code)
    if target.force or output.staleness():
        with output.building(target.force) as folder:
            yield folder
    else:
        say(f"{data} is up to date")
        yield None
