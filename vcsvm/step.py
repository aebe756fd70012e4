"""What the programs of steps/ share: the command line, the settings, the lock, and doing only what is out of date."""

import argparse
import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from threadpoolctl import threadpool_limits

from vcsvm.conf.options import HUB, add_options, as_text, flag, given_options, positive, rules, show, with_dashes
from vcsvm.conf.settings import Settings
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.records import identities, paths_among, record_of
from vcsvm.edits import Edits, edits_behind, words_in_edited
from vcsvm.errors import UserError, run_program
from vcsvm.io.files import locked
from vcsvm.io.output import Output, aside
from vcsvm.io.reuse import Finished
from vcsvm.jobs.launcher import Launcher, resolved_cmd
from vcsvm.jobs.machine import THREAD_VARIABLES, cores, exit_with_parent
from vcsvm.jobs.tasks import do_tasks, import_file
from vcsvm.origin import Origin
from vcsvm.progress import say
from vcsvm.recipes import all_recipes, root
from vcsvm.reruns import Run
from vcsvm.systems import all_systems

_HOW_TO_RUN = ("conf", "nj", "cmd", "log_dir", "reuse", "force", "job", "out", "tuning", "decoded")


def read_settings(folders: Sequence[str | Path]) -> Settings:
    """conf/, and these folders on top of it."""
    if lost := [folder for folder in folders if not os.path.isdir(folder)]:
        raise UserError(f"--conf {lost[0]}: no such directory")
    layers = dict.fromkeys(Path(folder).resolve() for folder in (root() / "conf", *folders))
    sections = {name: system.options for name, system in all_systems().items()}
    return Settings(list(layers), sections, [recipe.conf_name for recipe in all_recipes()])


def path(text: str) -> str:
    """The type of an argument that is a file or a directory. An empty one stands for none."""
    return text if not text or text.startswith(HUB) else os.path.abspath(text)


class Step:
    """A subclass names its inputs and conf keys, says in `plan` what its output depends on, and makes it in `make`."""

    inputs: ClassVar[dict[str, str]] = {}
    # The conf keys that are options too: all of a section, or only those that are named.
    keys: ClassVar[dict[type, Sequence[str]]] = {}
    output_help: ClassVar[str] = "the directory to write"
    only_chooses: ClassVar[bool] = False  # If so, it also works in a stage that run.sh only passes through.

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        """Options of its own."""

    @classmethod
    def parse(cls, words: Sequence[str]) -> argparse.Namespace:
        return cls._parser().parse_args(with_dashes(words))

    @classmethod
    def default_arguments(cls) -> dict[str, Any]:
        """Those of a call that gives no options."""
        places = len(cls.inputs) + bool(cls.output_help)
        return vars(cls.parse(["-"] * places))

    @classmethod
    def _parser(cls) -> argparse.ArgumentParser:
        form = argparse.RawDescriptionHelpFormatter
        about = inspect.getdoc(sys.modules[cls.__module__])
        parser = argparse.ArgumentParser(description=about, formatter_class=form, allow_abbrev=False)
        add = parser.add_argument
        add("--conf", type=path, action="append", default=[], metavar="DIR", help="overrides conf/; may be repeated")
        add("--stream", default="", metavar="NAME", help="also take the settings in streams/NAME of the conf folders")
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
        return parser

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.out = arguments, Path(getattr(arguments, "out", ""))
        self.script = Path(inspect.getfile(type(self))).absolute()
        self.settings, self.given = read_settings(arguments.conf), given_options(arguments)
        if arguments.stream:
            self.settings = self.settings.of_stream(arguments.stream)
        self.origin: Origin = {}  # Where run.sh calls it, if it does.
        for folder in arguments.reuse:
            if not os.path.isdir(folder):
                raise UserError(f"--reuse {folder}: no such directory")
        for place in paths_among(self._recorded_arguments) if self.output_help else ():
            if place.resolve() == self.out.resolve():
                raise UserError(f"{place} is an input, and is never written to; name a new directory as the output")

    @property
    def _recorded_arguments(self) -> dict[str, Any]:
        arguments = vars(self.arguments)
        return {name: arguments[name] for name in arguments if name not in _HOW_TO_RUN and not name.startswith("key.")}

    def sources(self) -> list[Path]:
        """The files and the directories that it reads."""
        return paths_among(self._recorded_arguments)

    @property
    def takes_lists(self) -> bool:
        return any(name.endswith("+") for name in self.inputs)

    def further_code(self) -> list[Path]:
        """Files that it runs without an import statement."""
        return []

    @cached_property
    def code(self) -> Edits:
        """The edits of all that it can run, with the value of each conf key that an edited file names.

        `plan` knows which keys the shipped code reads, but an edit may read any.
        """
        scripts, home = [self.script, *self.further_code()], self.script.parents[1]
        edits = edits_behind(scripts, home)
        words = words_in_edited(scripts, home) if edits else set()
        for file, section in self.settings.sections.items():
            if section in self.keys or section.__name__ in words:
                for name in sorted(words & rules(section).keys()):
                    value = getattr(self.get(section), name)
                    if not isinstance(value, tuple):  # A list of the sweep gives each value a point of its own.
                        edits[f"{file}.conf {flag(name)}"] = show(value)
        return edits

    @property
    def afresh(self) -> bool:
        """Whether no part of its earlier output may be taken over."""
        return self.arguments.force or record_of(self.out).get("code", self.code) != self.code

    @property
    def system(self) -> str:
        """Whose NAME_SYSTEM.conf files apply."""
        return ""

    def refuse_keys_outside(self, *sections: type) -> None:
        if idle := [name for name in self.given if not any(name in rules(section) for section in sections)]:
            raise UserError(f"{flag(idle[0])} has no effect with these inputs; leave it out")

    def get[T](self, section: type[T], system: str = "") -> T:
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
        call = {"step": self.script.stem, "place": str(self.out), "arguments": self._recorded_arguments}
        return call | {"given": self.given, "settings": settings, **more}

    def lineage(self) -> dict[str, Any]:
        """What reruns.py follows: the outputs that it is made from, and its place in run.sh."""
        lineage: dict[str, Any] = {"sources": identities(self.out, self.sources()), "origin": self.origin}
        if self.script.parent.name != "steps":
            lineage["script"] = os.path.relpath(self.script, root())
        return lineage

    @cached_property
    def launcher(self) -> Launcher:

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
        output = self.plan()
        output.code = self.code
        output.about |= self.lineage()
        return output

    def staleness(self) -> str | None:
        """Why there is work to do, or None."""
        return self.output.staleness()

    def refresh(self) -> None:
        """For an output that is up to date: bring its labels and its stamp up to date too."""
        self.output.about |= self.lineage()
        self.output.refresh()

    def staleness_for_reader(self) -> str | None:
        """The same for one who must not refresh it."""
        if reason := self.staleness():
            return reason
        labels = self.output.old_labels()
        return f"its {labels[0]} is no longer that of its input" if labels else None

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
            self.refresh()
            say(f"{self.out}: up to date")
            return
        with self.locked():
            if self.arguments.force or not self.reuse():
                self.work()

    def _pass_through(self) -> None:
        """In a stage that is left out: take what fits. If a later stage needs what is missing, it will say so."""
        self.arguments.force = False
        with suppress(UserError):
            if not self.staleness():
                self.refresh()
            elif self.only_chooses:
                self.run()
            elif self.arguments.reuse:
                with self.locked():
                    self.reuse()

    def run_within(self, run: Run) -> None:
        """As a part of run.sh, which has all that is behind the inputs checked too."""
        self.origin = run.wiring.origin(run.stage, self.out, self.takes_lists, self.arguments.conf)
        if run.stage not in run.stages:
            self._pass_through()
            return
        run.require(self.sources())
        self.run()
        run.note_checked(self.out)

    @classmethod
    def main(cls) -> None:
        def start() -> None:
            arguments = cls.parse(sys.argv[1:])
            if arguments.job or os.environ.get("VCSVM_RUN_PID") == str(os.getppid()):
                exit_with_parent()
            if arguments.job and (share := aside(Path(arguments.out), "jobs") / f"{arguments.job}.json").exists():
                return do_tasks(share)  # Pasted from a log after the jobs are done, it is the whole step.
            threads = min(arguments.nj, cores())
            os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))  # For libraries that are loaded later.
            threadpool_limits(threads)
            run = Run.current(Step.named)
            return cls(arguments).run_within(run) if run else cls(arguments).run()

        run_program(start)

    @classmethod
    def named(cls, name: str, home: Path | None = None) -> type[Step] | None:
        """The step in steps/NAME.py of the recipe directory, or in the file of that name, if there is one."""
        file = (home or root()) / (name if name.endswith(".py") else f"steps/{name}.py")
        if not file.is_file():
            return None
        module = import_file(file)
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        return next((kind for kind in classes if kind.__module__ == module.__name__ and issubclass(kind, Step)), None)
