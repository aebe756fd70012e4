#!/usr/bin/env python3
"""For utils/experiment.sh: print the values of its variables, from run.sh's options and what is remembered."""

import argparse
import dataclasses
import json
import os
import shlex
import sys
from pathlib import Path

import _environment  # noqa: F401
from _kept_conf import keep_conf, kept_settings

from vcsvm.conf.options import absolute_paths, add_options, flag, given_options, positive, rules, with_dashes
from vcsvm.conf.overrides import overridden
from vcsvm.conf.settings import OVERRIDES
from vcsvm.errors import UserError, nearest, run_program
from vcsvm.experiment import FILE, FORMAT, Experiment
from vcsvm.jobs.launcher import resolved_cmd
from vcsvm.jobs.machine import cores
from vcsvm.recipes import Recipe, root
from vcsvm.systems import all_sections, all_systems, checked_systems


def stage_number(text: str) -> int:
    return 0 if text == "0" else positive(text)


def parse(words: list[str]) -> tuple[Recipe, argparse.Namespace]:
    recipe = Recipe(Path(words[words.index("--recipe") + 1]).resolve() if "--recipe" in words else root())
    parser = argparse.ArgumentParser("run.sh", allow_abbrev=False, usage="%(prog)s [options]; --help lists them")
    for name in ("--exp", "--data", "--conf", "--systems", "--cmd", "--recipe", "--script"):
        parser.add_argument(name)
    for name in ("--set", "--reuse"):
        parser.add_argument(name, action="append", default=[])
    parser.add_argument("--nj", type=positive, default=cores())
    parser.add_argument("--stage", type=stage_number, default=0)
    parser.add_argument("--stop-stage", type=stage_number, default=10**6)
    parser.add_argument("--force", action="store_true")
    add_options(parser, "stage 0", recipe.module.Options, rules(recipe.module.Options))
    options, unknown = parser.parse_known_args(words)
    if unknown:
        known = [word for word in parser.format_help().split() if word.startswith("--")]
        raise UserError(f"run.sh: unknown option {unknown[0]}{nearest(unknown[0].split('=')[0], known)}")
    if options.stage > options.stop_stage:
        raise UserError(f"--stage {options.stage} is above --stop-stage {options.stop_stage}")
    return recipe, options


def default_data(experiment: Experiment) -> str:
    """Where stage 0 writes its data, if --data is not given."""
    home = root() / experiment.recipe
    return str(home / "data" / (experiment.default_name or Recipe(home).name))


def update_places(experiment: Experiment, options: argparse.Namespace) -> None:
    """Take over --data and --conf."""
    if options.data:
        if not options.recipe and not os.path.isdir(options.data):
            raise UserError(f"--data {options.data}: no such directory")
        if os.path.abspath(options.data) != experiment.data:
            experiment.prepares_data = False
            experiment.prepared = {}
        experiment.data = os.path.abspath(options.data)
        experiment.workdir = os.getcwd()
    if options.conf is not None:
        experiment.conf = os.path.abspath(options.conf) if options.conf else ""
    if experiment.conf and not os.path.isdir(experiment.conf):
        raise UserError(f"--conf {experiment.conf}: no such directory; --conf '' goes back to the defaults")


def updated(known: Experiment, recipe: Recipe, options: argparse.Namespace) -> Experiment:
    """Replace what the command line gives anew. An empty --conf or --systems goes back to the default."""
    name = os.path.relpath(recipe.folder, root())
    sections = all_sections() | {recipe.name: recipe.module.Options}
    if options.recipe and name != known.recipe:
        new = Experiment(known.vcsvm_format, recipe=name, kept_layer=known.kept_layer)
    else:
        new = dataclasses.replace(known)
    new.script = options.script
    overrides = overridden(new.overrides, options.set, sections, list(all_systems()))
    prefix = f"{recipe.name}."  # Keys with this prefix are options of stage 0.
    new.overrides = {key: value for key, value in overrides.items() if not key.startswith(prefix)}
    given = {key.removeprefix(prefix).replace("-", "_"): v for key, v in overrides.items() if key.startswith(prefix)}
    given |= given_options(options)
    update_places(new, options)
    if options.systems is not None:
        new.systems = ",".join(checked_systems(options.systems.split(",")))
    if options.recipe:
        new.prepares_data = True
    if given and not new.prepares_data:
        hint = "; the UBM's seed is --seed in ubm.conf, or --set ubm.seed=N" if "seed" in given else ""
        raise UserError(f"{flag(min(given))} is for the simulated voices, not for your data{hint}")
    if given and name != new.recipe:
        raise UserError(f"this experiment belongs to {root() / new.recipe / 'run.sh'}; give stage 0's options to that")
    if new.prepares_data:
        was_default = not options.data and new.data in ("", default_data(new))
        new.recipe_options = new.recipe_options | {
            key: absolute_paths(recipe.module.Options, key, value) for key, value in given.items()
        }
        stage0_options = new.read_recipe_options()
        new.condition = getattr(stage0_options, "condition", "")
        new.variant = getattr(stage0_options, "variant", "")
        if was_default:
            new.data = default_data(new)
            new.workdir = new.workdir or os.getcwd()
    return new


def first_options(reused: list[str]) -> Experiment:
    """A new experiment starts from the options of the first one that it reuses."""
    for folder in reused:
        if not os.path.isdir(folder):
            raise UserError(f"--reuse {folder}: no such directory")
        if Experiment.read(Path(folder)).vcsvm_format == 1:
            cure = f"run ./run.sh --stop-stage 1 --exp {shlex.quote(folder)}"
            raise UserError(f"--reuse {folder}: has not been upgraded from 0.1.0; {cure}")
    start = Experiment.read(Path(reused[0])) if reused else Experiment()
    return dataclasses.replace(start, vcsvm_format=FORMAT, shared_data=start.data)


def protect_shared_data(experiment: Experiment) -> None:
    if not (experiment.prepares_data and experiment.data == experiment.shared_data and experiment.prepared):
        return
    for name, wanted in experiment.preparation().items():
        if name != "data" and experiment.prepared.get(name, wanted) != wanted:
            raise UserError(
                f"with another {name}, stage 0 would replace {experiment.data}; give --data a new directory"
            )


def experiment_directory(start: Experiment, recipe: Recipe, options: argparse.Namespace) -> Path:
    if options.exp:
        return Path(os.path.abspath(options.exp))
    exp = recipe.folder / "exp" / (updated(start, recipe, options).default_name or "default")
    if exp.resolve() in [Path(folder).resolve() for folder in options.reuse]:
        raise UserError(f"--reuse {exp}: is where this run would go; name a new experiment with --exp")
    return exp


def step_options(exp: Path, experiment: Experiment, options: argparse.Namespace) -> list[str]:
    cmd = shlex.join(resolved_cmd(options.cmd, root(), experiment.layers))
    words = [f"--conf={layer}" for layer in experiment.layers[1:]]
    words += [f"--nj={options.nj}", f"--cmd={cmd}", f"--root={experiment.workdir}", f"--log-dir={exp / 'log'}"]
    words += [f"--reuse={folder}" for folder in options.reuse]
    return [*words, "--force"] if options.force else words


def recipe_options(experiment: Experiment) -> list[str]:
    if not experiment.prepares_data:
        return []
    given = [f"--option={key}={value}" for key, value in experiment.recipe_options.items()]
    return [f"--recipe={root() / experiment.recipe}", *given]


def summary(exp: Path, experiment: Experiment) -> list[str]:
    layers = [str(layer) for layer in experiment.layers if layer.parent.name != OVERRIDES]
    lines = [f"experiment: {exp}", f"data: {experiment.data}", f"conf: {', '.join(layers)}"]
    lines += [f"kept: {setting}" for setting in kept_settings(exp)]
    return lines + [f"set: {name}={value}" for name, value in experiment.overrides.items()]


def main() -> None:
    recipe, options = parse(with_dashes(sys.argv[1:]))
    options.reuse = [os.path.abspath(folder) for folder in options.reuse if folder]
    start = first_options(options.reuse)
    exp = experiment_directory(start, recipe, options)
    is_new = not (exp / FILE).exists()
    known = start if is_new else Experiment.read(exp)
    experiment = updated(known, recipe, options)
    protect_shared_data(experiment)
    keep_conf(Path(options.reuse[0]) if is_new and options.reuse else exp, exp)
    experiment = experiment.placed(exp)
    experiment.write_override_layer()
    if options.stage or not experiment.prepares_data:
        experiment.require_prepared()

    lines = [str(exp), experiment.data, experiment.systems, str(options.stage), str(options.stop_stage)]
    lines += [json.dumps(dataclasses.asdict(experiment)), *step_options(exp, experiment, options), ""]
    lines += [*recipe_options(experiment), "", *summary(exp, experiment)]
    for line in lines:
        if "\n" in line:
            raise UserError(f"{line!r} has a line break, which no path or option of run.sh may have")
    # open_experiment.py remembers --set, and once there are results all new options, when they have passed the checks.
    if not any(exp.glob("*/*/stamp.json")) and not any(exp.glob("*/*/*/stamp.json")):
        dataclasses.replace(experiment, overrides=known.overrides).placed(exp).write(exp)
    print(*lines, sep="\n")


if __name__ == "__main__":
    run_program(main)
