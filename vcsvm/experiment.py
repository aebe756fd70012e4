"""What an experiment remembers of the command line of run.sh."""

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vcsvm.conf.options import as_text
from vcsvm.conf.overrides import write_layer
from vcsvm.conf.settings import OVERRIDES, read_section
from vcsvm.edits import changed_files
from vcsvm.errors import Problems, UserError
from vcsvm.io.files import digest, write_json
from vcsvm.io.output import read_stamp, read_versioned
from vcsvm.recipes import Recipe, root

FILE = "experiment.json"
FORMAT = 3
KEPT = "kept_conf"  # The defaults that an experiment of an earlier format was made with. They go on top of conf/,
KEPT_OF_RECIPE = "recipe"  # and those in this subfolder on top of the recipe's conf.
KEPT_IN_FORMAT_2 = ".kept_defaults"

Plan = dict[str, list[str]]  # See plan.py.


@dataclass
class Experiment:
    """The contents of experiment.json. Paths are absolute; the recipe is relative to run.sh."""

    vcsvm_format: int = FORMAT
    script: str = ""  # run.sh, or the user's copy of it.
    recipe: str = "."
    recipe_options: dict[str, str] = field(default_factory=dict)
    condition: str = ""
    variant: str = ""  # What else tells the recipe's default directories apart.
    data: str = ""
    prepares_data: bool = True
    prepared: dict[str, str] = field(default_factory=dict)  # The recipe's options and the data's key, after stage 0.
    shared_data: str = ""  # That of the experiment it was started from, which its stage 0 must not replace.
    workdir: str = ""
    conf: str = ""
    systems: str = ""
    overrides: dict[str, str] = field(default_factory=dict)  # Those of --set, by FILE.KEY.
    override_layer: str = ""  # The conf folder that applies them.
    kept_layer: str = ""

    @classmethod
    def read(cls, exp: Path) -> Experiment:
        values = read_versioned(exp / FILE, FORMAT)
        values.pop("kept", None)  # The upgrade makes conf files of it.
        return cls(**values).placed(exp)

    def placed(self, exp: Path) -> Experiment:
        """With its own conf folders in `exp`. Overrides get a new one, so a refused run changes no other run's."""
        override_layer = str(exp / OVERRIDES / digest(self.overrides)) if self.overrides else ""
        kept = [str(exp / name) for name in (KEPT, KEPT_IN_FORMAT_2) if (exp / name).is_dir()]
        return dataclasses.replace(self, kept_layer=kept[0] if kept else "", override_layer=override_layer)

    @property
    def default_name(self) -> str:
        """Of its directories in the recipe's data/ and exp/, where the recipe's options name them."""
        return "_".join(filter(None, [self.condition, self.variant]))

    def write(self, exp: Path) -> None:
        exp.mkdir(parents=True, exist_ok=True)
        write_json(exp / FILE, dataclasses.asdict(self), indent=1)

    def write_override_layer(self) -> None:
        if self.overrides:
            write_layer(Path(self.override_layer), self.overrides)

    @property
    def recipe_layers(self) -> list[Path]:
        if self.recipe == ".":
            return [root() / "conf" / "demo"] if self.prepares_data else []
        folder = root() / self.recipe / "conf"
        return [folder, folder / self.condition]

    @property
    def layers(self) -> list[Path]:
        """The conf folders, from the most general."""
        if self.kept_layer:
            layers = [
                root() / "conf",
                Path(self.kept_layer),
                *self.recipe_layers,
                Path(self.kept_layer, KEPT_OF_RECIPE),
            ]
        else:
            layers = [root() / "conf", *self.recipe_layers]
        layers += [Path(layer) for layer in (self.conf, self.override_layer) if layer]
        return list(dict.fromkeys(layer.resolve() for layer in layers if layer.is_dir()))

    def read_recipe_options(self) -> Any:
        recipe, problems = Recipe(root() / self.recipe), Problems()
        files = [layer / recipe.conf_name for layer in self.layers]
        options: Any = read_section(recipe.module.Options, files, problems, self.recipe_options)
        problems.stop_if_any()
        return options

    def preparation(self) -> dict[str, str]:
        """What stage 0 depends on, and what it left in --data."""
        return as_text(self.read_recipe_options()) | {"data": read_stamp(Path(self.data)).get("key", "")}

    def require_prepared(self) -> None:
        """Stop if the recipe's options or code have changed since stage 0, or another run has replaced the data."""
        if not os.path.isdir(self.data):
            cure = "run again with --stage 0" if self.prepares_data else "give its new place with --data"
            raise UserError(f"the data directory {self.data} is not there; {cure}")
        if not self.prepared:
            return
        reasons = []
        for name, now in self.preparation().items():
            if (was := self.prepared.get(name, now)) != now:
                reasons.append(
                    "another run has written it anew" if name == "data" else f"{name} is {now}, but was {was}"
                )
        for file in changed_files(read_stamp(Path(self.data)).get("code", {}), Recipe(root() / self.recipe).code):
            reasons.append(f"{file} has been edited")
        if reasons:
            raise UserError(f"{self.data} is out of date: {reasons[0]}. Run again with --stage 0")
