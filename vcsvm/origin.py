"""Where in run.sh an output was made: the stage, any edit of its lines, and what it took from the plan.

A stamp holds the arguments that its step was given. Its origin tells whether run.sh would still give the same ones.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vcsvm.experiment import Experiment, Plan
from vcsvm.io.files import digest
from vcsvm.script import Script

Origin = dict[str, Any]
UNKNOWN = "unknown"  # In place of the edit, for an output of an earlier format.


def _is_loop(name: str) -> bool:
    """Such an entry of the plan says which outputs there are, and not how one of them is made."""
    return name.endswith(("_sets", "systems"))


def _with_prefix(path: str, old: str, new: str) -> str | None:
    return new + path.removeprefix(old) if old and (path + "/").startswith(old + "/") else None


@dataclass
class Wiring:
    """How run.sh calls the steps of an experiment now."""

    exp: Path
    experiment: Experiment
    plan: Plan
    script: Script

    @property
    def places(self) -> dict[str, str]:
        """The directories that may be moved without anything being out of date."""
        return {"$exp": str(self.exp), "$data": self.experiment.data, "$workdir": self.experiment.workdir}

    def _portable(self, word: str) -> str:
        option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if option.endswith("root") and value == self.experiment.workdir:
            return option + equals + "$workdir"
        for name in sorted(("$exp", "$data"), key=lambda name: -len(self.places[name])):
            if path := _with_prefix(value, self.places[name], name):
                return option + equals + path
        return word

    def relocated(self, argument: str, value: str, then: dict[str, str]) -> str:
        """The value of an argument that was given when the `places` were those of `then`."""
        if argument.endswith("root") and value == then.get("$workdir"):
            return self.experiment.workdir
        for name in sorted(then.keys() - {"$workdir"}, key=lambda name: -len(then[name])):
            if path := _with_prefix(value, then[name], self.places[name]):
                return path
        return value

    def _entries(self, stage: int, output: str, with_loops: bool) -> dict[str, str]:
        """Those of the plan that the output of this name may depend on."""
        sets = {name.partition("/")[2] for name in self.plan if name.startswith(("data_of/", "trials_of/"))}
        entries = {}
        for name, words in self.plan.items():
            kind, _, owner = name.partition("/")
            of_another_set = output in sets and owner in sets and owner != output
            if self.script.may_use(stage, kind) and not of_another_set and (with_loops or not _is_loop(name)):
                entries[name] = " ".join(map(self._portable, words))
        return entries

    def origin(self, stage: int, out: Path, takes_lists: bool, conf: list[str]) -> Origin:
        """`conf` are the step's conf folders. If it `takes_lists` of directories, it matters which there are."""
        layers = {str(layer) for layer in self.experiment.layers}
        return {
            "stage": stage,
            "edit": self.script.edit_of(stage),
            "plan": self._entries(stage, out.name, takes_lists),
            "places": self.places,
            "conf": [folder for folder in conf if folder not in layers],
        }

    def change_since(self, origin: Origin) -> str | None:
        """Why run.sh might now call the step in another way, or None."""
        if origin["edit"] == UNKNOWN:
            return "it has not been run since the experiment was upgraded"
        if origin["edit"] != self.script.edit_of(origin["stage"]):
            return f"the lines of {self.script.file.name} that make it have been edited"
        for name, was in origin["plan"].items():
            if name in self.plan and (now := " ".join(map(self._portable, self.plan[name]))) != was:
                return f"the plan's {name.replace('/', ' ')} is '{now}', but was '{was}'"
        return None

    def digest_of(self, stage: int) -> str:
        """Of all that decides which outputs a stage makes."""
        entries = self._entries(stage, "", with_loops=True)
        return digest([self.script.edit_of(stage), {name: entries[name] for name in entries if "/" not in name}])
