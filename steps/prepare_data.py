#!/usr/bin/env python3
"""Have a recipe write its data directories. Its options are those of its own conf file."""

import argparse
import os
from pathlib import Path
from typing import Any

import _environment  # noqa: F401

from vcsvm.conf.settings import read_section
from vcsvm.errors import Problems
from vcsvm.recipes import Recipe, Target, root
from vcsvm.step import Step, path


class PrepareData(Step):
    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--recipe", type=path, default=str(root()), metavar="DIR", help="such as egs/librispeech")
        parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="one of the recipe's")

    def run(self) -> None:
        recipe = Recipe(Path(self.arguments.recipe))
        given = {}
        for option in self.arguments.option:
            key, _, value = option.partition("=")
            given[key] = value
        files = [layer / recipe.conf_name for layer in self.settings.layers]
        problems = Problems()
        options: Any = read_section(recipe.module.Options, files, problems, given)
        problems.stop_if_any()
        target = Target(self.out, recipe, self.launcher, self.arguments.force)
        os.chdir(self.arguments.root)
        with self.locked():
            recipe.module.prepare(target, options)


if __name__ == "__main__":
    PrepareData.main()
