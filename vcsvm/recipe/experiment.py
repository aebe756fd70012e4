"""An experiment directory: what it remembers of its command line, its settings and its data."""

import dataclasses
import fcntl
import os
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vcsvm.conf.options import as_text
from vcsvm.conf.schema import Run
from vcsvm.conf.settings import Settings, check_systems, read_section
from vcsvm.data.roles import Roles
from vcsvm.errors import Problems, UserError
from vcsvm.io.files import read_json, write_json
from vcsvm.jobs.launcher import Launcher
from vcsvm.jobs.machine import cores
from vcsvm.recipe.output import FORMAT, check_format, stored_key
from vcsvm.recipe.recipes import Recipe, all_recipes, root

MEMORY_FILE = "experiment.json"
LOCAL_CMD = "utils/run.py"


def lock(path: Path, what: Path, patience: float = 2.0) -> int:
    """Hold `path` until every process that has the returned descriptor is gone, however it ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    deadline = time.monotonic() + patience  # The steps of a killed run need a moment to notice.
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise UserError(f"another run is using {what}; wait for it, or choose another directory") from None
            time.sleep(0.1)


@dataclass
class Memory:
    """The contents of experiment.json. Paths are absolute; the recipe is relative to run.sh."""

    recipe: str = "."
    recipe_options: dict[str, str] = field(default_factory=dict)
    condition: str = ""
    data: str = ""
    prepares_data: bool = True
    prepared: dict[str, str] = field(default_factory=dict)  # The recipe's options and the data's key, after stage 0.
    workdir: str = ""
    conf: str = ""
    systems: str = ""

    @classmethod
    def read(cls, exp: Path) -> "Memory":
        if not (exp / MEMORY_FILE).exists():
            return cls()
        record = read_json(exp / MEMORY_FILE)
        check_format(record, exp / MEMORY_FILE)
        return cls(**{name: value for name, value in record.items() if name != "vcsvm_format"})

    def write(self, exp: Path) -> None:
        write_json(exp / MEMORY_FILE, {"vcsvm_format": FORMAT, **dataclasses.asdict(self)}, indent=1)

    def take(self, data: str | None, conf: str | None, systems: str | None, corpus_recipe: bool = False) -> None:
        """Replace what the command line gives anew. An empty --conf or --systems goes back to the default."""
        if data:
            if not corpus_recipe and not os.path.isdir(data):
                raise UserError(f"--data {data}: no such directory")
            if os.path.abspath(data) != self.data:
                self.prepares_data, self.prepared = corpus_recipe, {}
            self.data, self.workdir = os.path.abspath(data), os.getcwd()
        if conf is not None:
            self.conf = conf and os.path.abspath(conf)
        if self.conf and not os.path.isdir(self.conf):
            raise UserError(f"--conf {self.conf}: no such directory; --conf '' goes back to the defaults")
        if systems is not None:
            self.systems = ",".join(check_systems(systems))

    @property
    def layers(self) -> list[Path]:
        """The conf folders, from the most general."""
        own = root() / self.recipe / "conf"
        layers = [root() / "conf", own, own / self.condition, Path(self.conf or own)]
        return list(dict.fromkeys(layer.resolve() for layer in layers))

    def read_recipe_options(self) -> Any:
        recipe, problems = Recipe(root() / self.recipe), Problems()
        files = [layer / recipe.conf_name for layer in self.layers]
        options: Any = read_section(recipe.module.Options, files, problems, self.recipe_options)
        problems.stop_if_any()
        return options


class Experiment:
    def __init__(self, path: Path, nj: int | None = None, cmd: str = LOCAL_CMD) -> None:
        self.path, self.memory = path.absolute(), Memory.read(path)
        if not self.memory.data:
            raise UserError(f"{path} is no experiment yet: give --data, or start it with run.sh")
        self.data = Path(self.memory.data)
        self.recipe = Recipe(root() / self.memory.recipe)
        self.launcher = Launcher(cmd, nj or cores(), self.path, root(), self.memory.layers)

    def preparation(self) -> dict[str, str]:
        """What stage 0 depends on, and what it left in --data."""
        return as_text(self.memory.read_recipe_options()) | {"data": stored_key(self.data)}

    def require_prepared(self) -> None:
        """Stop if the recipe's options have changed since stage 0, or if another experiment has replaced the data."""
        was = self.memory.prepared
        for name, now in self.preparation().items() if was and self.data.is_dir() else ():
            if was.get(name, now) != now:
                reason = (
                    "another run has written it anew" if name == "data" else f"{name} is {now}, but was {was[name]}"
                )
                raise UserError(f"{self.data} is out of date: {reason}. Run again with --stage 0")

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.memory.layers, self.data / "sets.conf", [recipe.conf_name for recipe in all_recipes()])

    @cached_property
    def roles(self) -> Roles:
        if not self.data.is_dir():
            cure = "run again with --stage 0" if self.memory.prepares_data else "give its new place with --data"
            raise UserError(f"the data directory {self.data} is not there; {cure}")
        return Roles(self.data, self.memory.workdir, self.settings)

    @cached_property
    def systems(self) -> list[str]:
        if self.memory.systems:
            return self.memory.systems.split(",")
        if configured := self.settings.get(Run).systems:
            return list(configured)
        return ["vectors" if self.roles.impostors.scps.keys() == {"vectors"} else "gsv"]

    @property
    def speech_systems(self) -> list[str]:
        return [system for system in self.systems if system != "vectors"]

    @property
    def vector_systems(self) -> list[str]:
        return [system for system in self.systems if system != "gmm"]
