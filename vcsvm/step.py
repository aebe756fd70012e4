"""What the programs of steps/ share: the command line, the settings, the lock, and doing only what is out of date."""

import argparse
import gc
import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from vcsvm.conf.options import add_options, as_text, flag, given_options, positive, rules, with_dashes
from vcsvm.conf.settings import Settings
from vcsvm.dirs.data import InputDir
from vcsvm.errors import UserError, run_program
from vcsvm.io.files import locked
from vcsvm.io.output import Output, aside
from vcsvm.io.reuse import Finished
from vcsvm.jobs.launcher import Launcher, resolved_cmd
from vcsvm.jobs.machine import THREAD_VARIABLES, cores, exit_with_parent
from vcsvm.jobs.tasks import do_tasks, import_file
from vcsvm.progress import say
from vcsvm.recipes import all_recipes, root
from vcsvm.systems import all_systems

T = TypeVar("T")
_HOW_TO_RUN = ("conf", "nj", "cmd", "log_dir", "reuse", "force", "job", "out")


def read_settings(folders: Sequence[str | Path]) -> Settings:
    """conf/, and these folders on top of it."""
    if lost := [folder for folder in folders if not os.path.isdir(folder)]:
        raise UserError(f"--conf {lost[0]}: no such directory")
    layers = dict.fromkeys(Path(folder).resolve() for folder in (root() / "conf", *folders))
    sections = {name: system.options for name, system in all_systems().items()}
    return Settings(list(layers), sections, [recipe.conf_name for recipe in all_recipes()])


def path(text: str) -> str:
    """The type of an argument that is a file or a directory. An empty one stands for none."""
    return text and os.path.abspath(text)


class Step:
    """A subclass names its inputs and conf keys, says in `plan` what its output depends on, and makes it in `make`."""

    inputs: ClassVar[dict[str, str]] = {}
    # The conf keys that are options too: all of a section, or only those that are named.
    keys: ClassVar[dict[type, Sequence[str]]] = {}
    output_help: ClassVar[str] = "the directory to write"

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        """Options of its own."""

    @classmethod
    def parse(cls, words: Sequence[str]) -> argparse.Namespace:
        form = argparse.RawDescriptionHelpFormatter
        about = inspect.getdoc(sys.modules[cls.__module__])
        parser = argparse.ArgumentParser(description=about, formatter_class=form, allow_abbrev=False)
        add = parser.add_argument
        add("--conf", type=path, action="append", default=[], metavar="DIR", help="overrides conf/; may be repeated")
        add("--nj", type=positive, default=cores(), metavar="N", help="parallel jobs (default: one for each core)")
        add("--cmd", default="utils/run.py", help="the launcher of the jobs, such as utils/slurm.py")
        add("--log-dir", type=path, metavar="DIR", help="for the jobs' logs (default: log, beside the output)")
        add("--root", type=path, default=os.getcwd(), metavar="DIR", help="where relative paths in files start")
        about = "copy the output from below DIR, if one there has the same stamp; may be repeated"
        add("--reuse", type=path, action="append", default=[], metavar="DIR", help=about)
        add("--force", action="store_true", help="do the work even if the output is up to date")
        add("--job", help=argparse.SUPPRESS)
        cls.add_arguments(parser)
        taken: set[str] = set()
        for section, names in cls.keys.items():
            own = [name for name in names or rules(section) if name not in taken]
            add_options(parser, f"{section.__name__.lower()}.conf", section, own)
            taken.update(own)
        for name, about in cls.inputs.items():
            add(
                name.rstrip("+"),
                type=path,
                nargs="+" if "+" in name else None,
                metavar=name.upper().rstrip("+"),
                help=about,
            )
        if cls.output_help:
            add("out", type=path, metavar="OUT", help=cls.output_help)
        return parser.parse_args(with_dashes(words))

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.out = arguments, Path(getattr(arguments, "out", ""))
        self.script = Path(inspect.getfile(type(self))).absolute()
        self.settings, self.given = read_settings(arguments.conf), given_options(arguments)
        for folder in (folder for folder in arguments.reuse if not os.path.isdir(folder)):
            raise UserError(f"--reuse {folder}: no such directory")
        for name in (*self.inputs, "enroll", "cohort", "impostors", "mapping", "speech") if self.output_help else ():
            value = getattr(arguments, name.rstrip("+"), "")
            for place in filter(None, value if isinstance(value, list) else [value]):
                if Path(place).resolve() == self.out.resolve():
                    raise UserError(f"{place} is an input, and is never written to; name a new directory as the output")

    @property
    def system(self) -> str:
        """Whose NAME_SYSTEM.conf files apply."""
        return ""

    def refuse_keys_outside(self, *sections: type) -> None:
        if idle := [name for name in self.given if not any(name in rules(section) for section in sections)]:
            raise UserError(f"{flag(idle[0])} has no effect with these inputs; leave it out")

    def get(self, section: type[T], system: str = "") -> T:
        """A section of the settings, with the command line on top."""
        own = self.keys.get(section, ()) or rules(section) if section in self.keys else ()
        options = self.settings.get(
            section, system or self.system, {n: text for n, text in self.given.items() if n in own}
        )
        self.settings.problems.stop_if_any()
        return options

    def texts(self, *sections: type) -> dict[str, dict[str, str]]:
        """The keys that this step takes of each section, by the name of its file."""
        return {self.settings.name_of(s): as_text(self.get(s), *self.keys.get(s, ())) for s in sections}

    def data_dir(self, folder: str, scps: Sequence[str] = ()) -> InputDir:
        return InputDir(Path(folder), self.arguments.root, [*map(Path, scps)])

    def about(self, settings: Mapping[str, Mapping[str, str]], **more: Any) -> dict[str, Any]:
        """How the output was made. `settings` are those of this step and of all before it."""
        arguments = {n: v for n, v in vars(self.arguments).items() if n not in _HOW_TO_RUN and not n.startswith("key.")}
        own = {"step": self.script.stem, "place": str(self.out), "arguments": arguments, "given": self.given}
        return own | {"settings": settings, **more}

    @cached_property
    def launcher(self) -> "Launcher":

        layers, arguments = self.settings.layers, vars(self.arguments)
        cmd, logs = resolved_cmd(self.arguments.cmd, root(), layers), self.arguments.log_dir or self.out.parent / "log"
        places = [name.rstrip("+") for name in (*self.inputs, "out")]
        words = [sys.executable, str(self.script)]
        for name, value in (arguments | self.given).items():
            if name not in (*places, "nj", "cmd", "reuse", "force", "job") and not name.startswith("key."):
                values = [value] if not isinstance(value, list) else value
                words += [flag(name) + f"={v}" * (v is not True) for v in values if v or name in self.given]
        words += [
            word
            for name in places
            for word in ([arguments[name]] if isinstance(arguments[name], str) else arguments[name])
        ]
        return Launcher(cmd, self.arguments.nj, words, aside(self.out, "jobs"), Path(logs), layers)

    def plan(self) -> Output:
        raise NotImplementedError

    def make(self, folder: Path) -> None:
        """Fill the `folder` that will become the output."""
        raise NotImplementedError

    @cached_property
    def output(self) -> Output:
        return self.plan()

    def staleness(self) -> str | None:
        """Why there is work to do. If there is none, what the output carries is brought up to date."""
        if not (reason := self.output.staleness()):
            self.output.refresh()
        return reason

    def reuse(self) -> bool:
        """Take what fits from --reuse. Returns whether that leaves nothing to do."""
        if source := Finished(self.arguments.reuse).supply(self.output):
            say(f"{self.out}: taken from {source}")
        return bool(source)

    def work(self) -> None:
        with self.output.building(self.arguments.force) as folder:
            self.make(folder)

    def locked(self) -> AbstractContextManager[None]:
        refusal = f"another run is using {self.out}; wait for it, or choose another directory"
        return locked(aside(self.out, "lock"), 2, refusal)  # A killed run needs a moment to notice.

    def run(self) -> None:
        if not self.arguments.force and not self.staleness():
            return say(f"{self.out}: up to date")
        with self.locked():
            return self.work() if self.arguments.force or not self.reuse() else None

    @classmethod
    def main(cls) -> None:
        def start() -> None:
            arguments = cls.parse(sys.argv[1:])
            if arguments.job or os.environ.get("VCSVM_RUN_PID") == str(os.getppid()):
                exit_with_parent()
            try:
                if arguments.job and (share := aside(Path(arguments.out), "jobs") / f"{arguments.job}.json").exists():
                    return do_tasks(share)  # Pasted from a log after the jobs are done, it is the whole step.
                os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(min(arguments.nj, cores()))))
                return cls(arguments).run()
            finally:
                gc.freeze()  # Python would spend a tenth of a second on taking the numerical libraries apart.

        run_program(start)

    @classmethod
    def named(cls, name: str) -> type[Self]:
        """The step in steps/NAME.py."""
        module = import_file(root() / "steps" / f"{name}.py")
        return next(
            v for v in vars(module).values() if isinstance(v, type) and v.__module__ == name and issubclass(v, cls)
        )
