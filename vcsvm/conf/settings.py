"""Read layers of conf folders, each overriding the one before key by key."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vcsvm.conf.options import flag, parse_numbers, parse_value, rules
from vcsvm.conf.schema import PER_SYSTEM, SECTIONS, OneSet, Sets, Sweep
from vcsvm.errors import Problems, UserError, nearest
from vcsvm.io.text import read_lines

# Kaldi's launchers have a syntax of their own; their files are passed on unread.
LAUNCHER_FILES = ("queue.conf", "slurm.conf")
OVERRIDES = ".set"  # Holds the conf folders that stand for --set.
FRONT_END = "mfcc", "vad", "features", "ubm", "map"


def _assignments(path: Path, problems: Problems) -> Iterator[tuple[str, str, str]]:
    """(place, key, value) for each --key=value line."""
    with problems.noting():
        for number, line in read_lines(path):
            line = line.partition("#")[0].strip()
            key, _, value = line.partition("=")
            if key.startswith("--") and len(key.split()) == 1:
                is_set = path.parent.parent.name == OVERRIDES
                yield f"--set {path.stem}.{key[2:]}" if is_set else f"{path}:{number}", key[2:].strip(), value.strip()
            elif line:
                problems.add(f"{path}:{number}: expected --name=value, found '{line}'")


def assign(section: type, values: dict[str, Any], place: str, key: str, text: str, problems: Problems) -> None:
    """Put one option into `values`, or say in `problems` why not."""
    name, known = key.lower().replace("-", "_"), list(rules(section))
    try:
        if name in known:
            values[name] = parse_value(section, name, text)
            return
        if section is Sweep:
            from vcsvm.backend.methods import all_extra_axes

            known += all_extra_axes()
        if name in known:
            values.setdefault("extra", {})[name] = parse_numbers(text)
        else:
            is_remembered = place.startswith("--set") and "=" not in place  # A new --set is shown with its value.
            cure = ". It is from an earlier run, and --set '' forgets all such keys" if is_remembered else ""
            problems.add(f"{place}: unknown option --{key}{nearest(flag(name), map(flag, known))}{cure}")
    except (ValueError, RuntimeError) as error:
        problems.add(f"{place}: --{key}: {error}")


def read_section[T](
    section: type[T], files: Iterable[Path], problems: Problems, given: dict[str, str] | None = None
) -> T:
    """One section from those of `files` that exist, then from the command line's `given` values."""
    values: dict[str, Any] = {}
    existing = [path for path in files if path.is_file()]
    command_line = [("command line", key, text) for key, text in (given or {}).items()]
    layers: list[Iterable[tuple[str, str, str]]] = [_assignments(path, problems) for path in existing]
    merge = getattr(section, "overridden", operator.or_)  # A section may have its own rule for merging layers.
    for layer in (*layers, command_line):
        layer_values: dict[str, Any] = {}
        for place, key, text in layer:
            assign(section, layer_values, place, key, text, problems)
        values = merge(values, layer_values)
    try:
        return section(**values)
    except ValueError as error:
        problems.add(f"{existing[-1] if existing else 'command line'}: {error}")
        return section()


class Settings:
    """Layers of conf folders. Each section is read when it is first asked for."""

    def __init__(
        self, layers: Sequence[Path], systems: Mapping[str, type | None], other_files: Sequence[str] = ()
    ) -> None:
        """`systems` maps each system's name to its conf section, or to None."""
        self.layers = list(layers)
        self.problems = Problems()
        self._systems = systems
        self._other_files = other_files
        self.sections = SECTIONS | {name: section for name, section in systems.items() if section}
        self._read: dict[tuple[type, str], Any] = {}
        self._per_set: dict[str, dict[str, Any]] = defaultdict(dict)
        known = [f"{name}.conf" for name in self.sections] + list(other_files) + list(LAUNCHER_FILES)
        known += [f"{name}_{system}.conf" for name in PER_SYSTEM for system in systems]
        for layer in self.layers:
            self._check_names(layer, known)

    def name_of(self, section: type) -> str:
        return next(name for name, known in self.sections.items() if known is section)

    def get[T](self, section: type[T], system: str = "", given: dict[str, str] | None = None) -> T:
        """`given` are values from the command line. Whatever is wrong goes into `problems`."""
        name = self.name_of(section)
        stems = [name, f"{name}_{system}"] if system and name in PER_SYSTEM else [name]
        if given or (section, stems[-1]) not in self._read:
            files = [layer / f"{stem}.conf" for layer in self.layers for stem in stems]
            self._read[section, stems[-1]] = read_section(section, files, self.problems, given)
        return self._read[section, stems[-1]]

    def read_all(self, data: Path) -> None:
        """A sets.conf that comes with the `data` is read just after the first layer's."""
        files = [layer / "sets.conf" for layer in self.layers]
        self._read_sets([*files[:1], data / "sets.conf", *files[1:]])
        for section in self.sections.values():
            for system in ("", *self._systems):
                self.get(section, system)

    def stream_folders(self, name: str) -> list[Path]:
        """The conf folders that a stream adds."""
        folders = [folder for layer in self.layers if (folder := layer / "streams" / name).is_dir()]
        if not folders or not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
            known = [folder.name for layer in self.layers for folder in layer.glob("streams/*/")]
            raise UserError(f"run.conf: --streams: no conf folder has streams/{name}{nearest(name, known)}")
        for folder in folders:
            for file in folder.glob("*.conf"):
                if file.stem not in FRONT_END:
                    raise UserError(f"{file}: a stream sets only {', '.join(FRONT_END)}")
        return folders

    def of_stream(self, name: str) -> Settings:
        settings = Settings([*self.layers, *self.stream_folders(name)], self._systems, self._other_files)
        for stem in FRONT_END:
            settings.get(self.sections[stem])
        settings.problems.stop_if_any()
        return settings

    def one_set(self, name: str) -> OneSet:
        return OneSet(**self._per_set.get(name, {}))

    def _check_names(self, layer: Path, known: list[str]) -> None:
        if not layer.is_dir():
            return
        stems = {name.removesuffix(".conf") for name in known}
        for path in sorted(layer.iterdir()):
            if path.name in known and not path.is_file():
                self.problems.add(f"{path}: is a link to nothing, or is no file")
            if path.name in known or path.name.startswith(".") or not path.is_file():
                continue
            # An editor's or a user's backup of a known file is no misspelling, but sweep.cnf and sweep.conf.txt are.
            is_backup = path.name.endswith(("~", "#", ".bak", ".orig", ".old"))
            if not is_backup and (path.suffix.lower() == ".conf" or path.name.split(".")[0].lower() in stems):
                self.problems.add(f"{path}: no conf file has this name{nearest(path.name, known)}")

    def _read_sets(self, files: list[Path]) -> None:
        roles: dict[str, Any] = {}
        named = {"train", "dev", "eval"}  # The sets that are in use.
        places = {}  # For each set that has options, the last line that gives one.
        for path in filter(Path.is_file, files):
            for place, key, text in _assignments(path, self.problems):
                name, _, part = key.rpartition(".")
                if name:
                    assign(OneSet, self._per_set[name], place, part, text, self.problems)
                    places[name] = place
                else:
                    assign(Sets, roles, place, part, text, self.problems)
                if not name or part == "enroll":
                    named |= {item.strip() for item in text.split(",")}
        named |= {f"{name}_enroll" for name in named}
        for name in sorted(places.keys() - named):
            self.problems.add(f"{places[name]}: no role uses a set called {name}{nearest(name, sorted(named))}")
        self._read[Sets, "sets"] = Sets(**roles)
