#!/usr/bin/env python3
"""For utils/experiment.sh: turn run.sh's options, and what the experiment remembers, into bash variables."""

import argparse
import dataclasses
import json
import os
import shlex
import sys
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.conf.options import absolute_paths, add_options, flag, given_options, positive, rules, with_dashes
from vcsvm.conf.overrides import overridden
from vcsvm.conf.settings import OVERRIDES
from vcsvm.errors import UserError, nearest, run_program
from vcsvm.experiment import FILE, KEPT, Experiment, assignments
from vcsvm.jobs.launcher import resolved_cmd
from vcsvm.jobs.machine import cores
from vcsvm.recipes import Recipe, root
from vcsvm.systems import all_sections, all_systems, checked_systems


def stage_number(text: str) -> int:
    return 0 if text == "0" else positive(text)


def parse(words: list[str]) -> tuple[Recipe, argparse.Namespace]:
    recipe = Recipe(Path(words[words.index("--recipe") + 1]).resolve() if "--recipe" in words else root())
    parser = argparse.ArgumentParser("run.sh", allow_abbrev=False, usage="%(prog)s [options]; --help lists them")
    for name in ("--exp", "--data", "--conf", "--systems", "--cmd", "--recipe"):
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


def updated(known: Experiment, recipe: Recipe, options: argparse.Namespace) -> Experiment:
    """Replace what the command line gives anew. An empty --conf or --systems goes back to the default."""
    name, sections = os.path.relpath(recipe.folder, root()), all_sections() | {recipe.name: recipe.module.Options}
    new = (
        Experiment(known.vcsvm_format, name, kept=known.kept)
        if options.recipe and name != known.recipe
        else dataclasses.replace(known)
    )
    overrides, own = overridden(new.overrides, options.set, sections, list(all_systems())), f"{recipe.name}."
    new.overrides = {key: value for key, value in overrides.items() if not key.startswith(own)}
    given = {key.removeprefix(own).replace("-", "_"): v for key, v in overrides.items() if key.startswith(own)}
    given |= given_options(options)
    if options.data:
        if not options.recipe and not os.path.isdir(options.data):
            raise UserError(f"--data {options.data}: no such directory")
        if os.path.abspath(options.data) != new.data:
            new.prepares_data, new.prepared = False, {}
        new.data, new.workdir = os.path.abspath(options.data), os.getcwd()
    new.conf = new.conf if options.conf is None else options.conf and os.path.abspath(options.conf)
    if new.conf and not os.path.isdir(new.conf):
        raise UserError(f"--conf {new.conf}: no such directory; --conf '' goes back to the defaults")
    new.systems = new.systems if options.systems is None else ",".join(checked_systems(options.systems.split(",")))
    new.prepares_data |= bool(options.recipe)
    home = root() / new.recipe
    if given and not new.prepares_data:
        hint = "; the UBM's seed is --seed in ubm.conf, or --set ubm.seed=N" * ("seed" in given)
        raise UserError(f"{flag(min(given))} is for the simulated voices, not for your data{hint}")
    if given and name != new.recipe:
        raise UserError(f"this experiment belongs to {home / 'run.sh'}; give stage 0's options to that")
    if new.prepares_data:
        default_data = lambda: str(home / "data" / (new.default_name or Recipe(home).name))  # noqa: E731
        was_default = not options.data and new.data in ("", default_data())
        new.recipe_options = new.recipe_options | {
            k: absolute_paths(recipe.module.Options, k, v) for k, v in given.items()
        }
        found = new.read_recipe_options()
        new.condition, new.variant = getattr(found, "condition", ""), getattr(found, "variant", "")
        if was_default:
            new.data, new.workdir = default_data(), new.workdir or os.getcwd()
    return new


def require_prepared(experiment: Experiment) -> None:
    """Stop if the recipe's options have changed since stage 0, or if another experiment has replaced the data."""
    if not os.path.isdir(experiment.data):
        cure = "run again with --stage 0" if experiment.prepares_data else "give its new place with --data"
        raise UserError(f"the data directory {experiment.data} is not there; {cure}")
    was = experiment.prepared
    for name, now in experiment.preparation().items() if was else ():
        if was.get(name, now) != now:
            reason = "another run has written it anew" if name == "data" else f"{name} is {now}, but was {was[name]}"
            raise UserError(f"{experiment.data} is out of date: {reason}. Run again with --stage 0")


def first_options(reused: list[str]) -> Experiment:
    """A new experiment starts from the options of the first one that it reuses."""
    for folder in reused:
        if not os.path.isdir(folder):
            raise UserError(f"--reuse {folder}: no such directory")
        if Experiment.read(Path(folder)).vcsvm_format == 1:
            cure = f"run ./run.sh --stop-stage 1 --exp {shlex.quote(folder)}"
            raise UserError(f"--reuse {folder}: has not been upgraded from 0.1.0; {cure}")
    start = Experiment.read(Path(reused[0])) if reused else Experiment()
    return dataclasses.replace(start, shared_data=start.data)


def protect_shared_data(experiment: Experiment) -> None:
    was = experiment.prepared if experiment.prepares_data and experiment.data == experiment.shared_data else {}
    for name, wanted in experiment.preparation().items() if was else ():
        if name != "data" and was.get(name, wanted) != wanted:
            raise UserError(
                f"with another {name}, stage 0 would replace {experiment.data}; give --data a new directory"
            )


def main() -> None:
    recipe, options = parse(with_dashes(sys.argv[1:]))
    reused = [os.path.abspath(folder) for folder in options.reuse if folder]
    start = first_options(reused)
    default = lambda: recipe.folder / "exp" / (updated(start, recipe, options).default_name or "default")  # noqa: E731
    exp = Path(os.path.abspath(options.exp or default()))
    if not options.exp and exp.resolve() in [Path(folder).resolve() for folder in reused]:
        raise UserError(f"--reuse {exp}: is where this run would go; name a new experiment with --exp")
    known = Experiment.read(exp) if (exp / FILE).exists() else start
    experiment = updated(known, recipe, options).placed(exp)
    protect_shared_data(experiment)
    experiment.write_own_layers()
    if options.stage or not experiment.prepares_data:
        require_prepared(experiment)
    cmd = shlex.join(resolved_cmd(options.cmd, root(), experiment.layers))
    # open_experiment.py remembers --set, and once there are results all new options, when they have passed the checks.
    if not any(exp.glob("*/*/stamp.json")) and not any(exp.glob("*/*/*/stamp.json")):
        dataclasses.replace(experiment, overrides=known.overrides).placed(exp).write(exp)
    opts = [f"--conf={layer}" for layer in experiment.layers[1:]] + [f"--nj={options.nj}", f"--cmd={cmd}"]
    opts += [f"--root={experiment.workdir}", f"--log-dir={exp / 'log'}", *["--force"] * options.force]
    opts += [f"--reuse={folder}" for folder in reused]
    recipe_opts = [f"--recipe={root() / experiment.recipe}"]
    recipe_opts += [f"--option={key}={value}" for key, value in experiment.recipe_options.items()]
    layers = [str(layer) for layer in experiment.layers if not {OVERRIDES, KEPT} & {*layer.parts[-2:]}]
    summary = f"experiment: {exp}\ndata: {experiment.data}\nconf: {', '.join(layers)}"
    summary += "".join(f"\nset: {name}={value}" for name, value in experiment.overrides.items())
    values = {name: getattr(experiment, name) for name in ("data", "systems", "prepares_data")}
    values |= {
        "exp": exp,
        "stage": options.stage,
        "stop_stage": options.stop_stage,
        "opts": opts,
        "recipe_opts": recipe_opts,
    }
    print(assignments(values), f"printf '%s\\n' {shlex.quote(summary)}", sep="\n")
    print("export", assignments({"VCSVM_EXPERIMENT": json.dumps(dataclasses.asdict(experiment))}))


if __name__ == "__main__":
    run_program(main)
