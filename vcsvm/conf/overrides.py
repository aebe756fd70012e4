"""Single settings from the command line, as FILE.KEY=VALUE. They become one more conf folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vcsvm.conf.options import absolute_paths, rules
from vcsvm.conf.schema import PER_SYSTEM, OneSet, Sets
from vcsvm.conf.settings import assign
from vcsvm.errors import Problems, UserError, nearest
from vcsvm.io.files import write_lines


def _parsed(text: str, sections: Mapping[str, type]) -> tuple[str, str]:
    """FILE.KEY in its one spelling, and the value."""
    name, sign, value = (part.strip() for part in text.partition("="))
    file, _, key = name.lstrip("-").replace(".conf.", ".", 1).partition(".")
    if not key:
        files_with_key = [stem for stem, section in sections.items() if file.replace("-", "_") in rules(section)]
        example = f"{min(files_with_key, key=len)}.{file}={value}" if files_with_key else "ubm.num-gauss=256"
        raise UserError(f"--set {text}: expected FILE.KEY=VALUE, such as {example}")
    if file not in sections:
        raise UserError(f"--set {text}: there is no {file}.conf{nearest(file, sections)}")
    if not sign:
        raise UserError(f"--set {text}: has no =VALUE")
    if "#" in value or len(value.splitlines()) > 1:
        raise UserError(f"--set {name}: a value is one line without #, as in a conf file")
    key = key.lstrip("-")
    one_set, dot = "", ""
    if sections[file] is Sets:  # Its keys may start with a set's name, as in dev.trials.
        one_set, dot, key = key.rpartition(".")
    key = key.lower().replace("_", "-")
    section = OneSet if one_set else sections[file]
    problems = Problems()
    assign(section, {}, f"--set {text}", key, value, problems)
    problems.stop_if_any()
    return f"{file}.{one_set}{dot}{key}", absolute_paths(section, key.replace("-", "_"), value)


def overridden(
    known: Mapping[str, str], texts: Sequence[str], sections: Mapping[str, type], systems: Sequence[str]
) -> dict[str, str]:
    """The `known` values by FILE.KEY, and these on top. An empty text forgets all before it."""
    sections = {**sections, **{f"{name}_{system}": sections[name] for name in PER_SYSTEM for system in systems}}
    values = dict(known)
    for text in texts:
        if text:
            name, value = _parsed(text, sections)
            values[name] = value
        else:
            values = {}
    return values


def write_layer(folder: Path, values: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    settings = [(*name.split(".", 1), value) for name, value in values.items()]
    for stem in {file for file, _, _ in settings}:
        write_lines(folder / f"{stem}.conf", (f"--{key}={value}" for file, key, value in settings if file == stem))
