"""Read run.sh's options, lock the experiment, record them in it, and hand back to run.sh."""

import argparse
import os
import sys
from pathlib import Path

from vcsvm.conf.options import absolute_paths, flag, rules, show
from vcsvm.errors import UserError, nearest, run_program
from vcsvm.recipe.experiment import Experiment, Memory, lock
from vcsvm.recipe.recipes import Recipe, root
from vcsvm.recipe.step import add_common_options, with_dashes

LAST_STAGE = 9
STAGES = """stages:
  0 prepare data          3 UBM                        6 subspaces U and V   9 tables, figures, report
  1 check data and conf   4 statistics, supervectors   7 sweep on dev
  2 MFCC and VAD          5 factor analysis            8 score eval
An experiment remembers --data, --conf and --systems. A rerun redoes only what is out of date."""


def _parser(recipe: Recipe) -> argparse.ArgumentParser:
    form = argparse.RawDescriptionHelpFormatter
    about = "SVM speaker verification, from audio, features or vectors to EER tables and DET curves."
    parser = argparse.ArgumentParser(
        "run.sh", description=about, epilog=STAGES, formatter_class=form, allow_abbrev=False
    )
    parser.add_argument("--exp", metavar="DIR", help="where all results go (default: in the recipe's exp/)")
    add_common_options(parser)
    stages = range(LAST_STAGE + 1)
    parser.add_argument("--stage", type=int, choices=stages, default=0, metavar="N", help="first stage to run")
    parser.add_argument("--stop-stage", type=int, choices=stages, default=LAST_STAGE, metavar="N", help="last one")
    parser.add_argument("--recipe", help=argparse.SUPPRESS)
    group = parser.add_argument_group(f"stage 0 (also in {recipe.conf_name})")
    for name, rule in rules(recipe.module.Options).items():
        default = show(getattr(recipe.module.Options, name))
        words = rule.help + (f": {' or '.join(rule.choices)}" if rule.choices else "")
        words += f" (default: {default})" if default else ""
        group.add_argument(flag(name), dest=f"recipe.{name}", metavar="VALUE", help=words.replace("%", "%%"))
    return parser


def _remembered(exp: Path | None, recipe: Recipe, options: argparse.Namespace) -> Memory:
    """What the experiment knows, brought up to date with the command line."""
    memory = Memory.read(exp) if exp else Memory()
    name = os.path.relpath(recipe.folder, root())
    if options.recipe and name != memory.recipe:
        memory = Memory(recipe=name)
    memory.take(options.data, options.conf, options.systems, corpus_recipe=bool(options.recipe))
    memory.prepares_data |= bool(options.recipe)
    if not memory.prepares_data:
        for key in (key for key, value in vars(options).items() if key.startswith("recipe.") and value is not None):
            hint = "; the UBM's seed is --seed in ubm.conf" * (key == "recipe.seed")
            raise UserError(f"{flag(key.removeprefix('recipe.'))} is for the simulated voices, not for your data{hint}")
        return memory
    home = root() / memory.recipe
    default_data = lambda: str(home / "data" / (memory.condition or Recipe(home).name))  # noqa: E731
    was_default = not options.data and memory.data in ("", default_data())
    for key, value in vars(options).items():
        if key.startswith("recipe.") and value is not None:
            if name != memory.recipe:
                raise UserError(f"this experiment belongs to {home / 'run.sh'}; give stage 0's options to that")
            key = key.removeprefix("recipe.")
            memory.recipe_options[key] = absolute_paths(recipe.module.Options, key, value)
    memory.condition = getattr(memory.read_recipe_options(), "condition", "")
    if was_default:
        memory.data, memory.workdir = default_data(), memory.workdir or os.getcwd()
    return memory


def main() -> None:
    script, words = sys.argv[1], with_dashes(sys.argv[2:])
    recipe = Recipe(Path(words[words.index("--recipe") + 1]).resolve() if "--recipe" in words else root())
    parser = _parser(recipe)
    options, unknown = parser.parse_known_args(words)
    if unknown:
        known = [word for word in parser.format_help().split() if word.startswith("--")]
        raise UserError(f"run.sh: unknown option {unknown[0]}{nearest(unknown[0].split('=')[0], known)}")
    if options.stage > options.stop_stage:
        raise UserError(f"--stage {options.stage} is above --stop-stage {options.stop_stage}")
    default = recipe.folder / "exp" / (_remembered(None, recipe, options).condition or "default")
    exp = Path(os.path.abspath(options.exp or default))
    os.set_inheritable(lock(exp / ".lock", exp), True)
    _remembered(exp, recipe, options).write(exp)
    experiment = Experiment(exp, options.nj, options.cmd)
    experiment.launcher.words()
    settings = ", ".join(map(str, experiment.memory.layers))
    print(f"experiment: {exp}\ndata: {experiment.data}\nconf: {settings}", flush=True)
    os.environ["VCSVM_LOCKED"] = str(exp)
    values = exp, options.stage, options.stop_stage, experiment.launcher.nj, options.cmd
    os.execvp("bash", ["bash", script, "--started", *map(str, values)])


if __name__ == "__main__":
    run_program(main)
