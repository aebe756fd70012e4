"""What an experiment remembers of the command line of run.sh."""

import dataclasses
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vcsvm.conf.earlier_defaults import OF_RECIPE, Changes, Kept, changes, of_format_1, write_layers
from vcsvm.conf.options import as_text
from vcsvm.conf.overrides import write_layer
from vcsvm.conf.settings import OVERRIDES, read_section
from vcsvm.errors import Problems
from vcsvm.io.files import digest, write_json
from vcsvm.io.output import read_stamp, read_versioned
from vcsvm.recipes import Recipe, root
from vcsvm.systems import all_sections

FILE = "experiment.json"
KEPT = ".kept_defaults"
FORMAT = 3
# Augmentation and speech detection are for a user's own audio. The recipes go without, as formats 1 and 2 did.
_AS_RECORDED: Kept = {"augment": {"copies": "0"}, "speech": {"detect": "false"}}


@dataclass
class Experiment:
    """The contents of experiment.json. Paths are absolute; the recipe is relative to run.sh."""

    vcsvm_format: int = FORMAT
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
    kept: Kept = field(default_factory=dict)  # Defaults that have changed since the experiment was made.
    kept_layer: str = ""  # The conf folder that applies them.

    @classmethod
    def read(cls, exp: Path) -> "Experiment":
        known = cls(**read_versioned(exp / FILE, FORMAT))
        if known.vcsvm_format == 1:
            known.kept = of_format_1(exp, known._changes())
        elif known.vcsvm_format == 2:
            known.kept |= _AS_RECORDED
        return known.placed(exp)

    def placed(self, exp: Path) -> "Experiment":
        """With its own conf folders in `exp`. Overrides get a new one, so a refused run changes no other run's."""
        layer = str(exp / OVERRIDES / digest(self.overrides)) * bool(self.overrides)
        kept_layer = str(exp / KEPT) if self._other_defaults else ""
        return dataclasses.replace(self, kept_layer=kept_layer, override_layer=layer)

    @property
    def _other_defaults(self) -> Kept:
        """Those in which it differs from conf/."""
        is_recipe = self.prepares_data or self.recipe != "."
        return self.kept | _AS_RECORDED if is_recipe else self.kept

    @property
    def default_name(self) -> str:
        """Of its directories in the recipe's data/ and exp/, where the recipe's options name them."""
        return "_".join(filter(None, [self.condition, self.variant]))

    def write(self, exp: Path) -> None:
        exp.mkdir(parents=True, exist_ok=True)
        write_json(exp / FILE, dataclasses.asdict(self), indent=1)

    def _changes(self) -> Changes:
        return changes(all_sections(), getattr(Recipe(root() / self.recipe).module, "CHANGED", {}))

    @property
    def _defaults(self) -> list[Path]:
        own = root() / self.recipe / "conf"
        return [root() / "conf", own, own / self.condition]

    def write_own_layers(self) -> None:
        if self.kept_layer:
            write_layers(Path(self.kept_layer), self._other_defaults, self._changes(), self._defaults, all_sections())
        if self.overrides:
            write_layer(Path(self.override_layer), self.overrides)

    @property
    def layers(self) -> list[Path]:
        """The conf folders, from the most general."""
        layers = self._defaults
        if self.kept_layer:
            layers = [layers[0], Path(self.kept_layer), *layers[1:], Path(self.kept_layer, OF_RECIPE)]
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


def assignments(values: Mapping[str, object]) -> str:
    """Bash that sets these variables. A list becomes an array."""

    def text(value: object) -> str:
        if isinstance(value, list):
            return f"({shlex.join(map(str, value))})"
        return str(value).lower() if isinstance(value, bool) else shlex.quote(str(value))

    return " ".join(f"{name}={text(value)}" for name, value in values.items())
