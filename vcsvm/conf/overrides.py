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
        homes = [own for own, section in sections.items() if file.replace("-", "_") in rules(section)]
        example = f"{min(homes, key=len)}.{file}" if homes else "ubm.num-gauss"
        raise UserError(f"--set {text}: expected FILE.KEY=VALUE, such as {example}={value if homes else 256}")
    if file not in sections:
        raise UserError(f"--set {text}: there is no {file}.conf{nearest(file, sections)}")
    if not sign:
        raise UserError(f"--set {text}: has no =VALUE")
    if "#" in value or len(value.splitlines()) > 1:
        raise UserError(f"--set {name}: a value is one line without #, as in a conf file")
    one_set, dot, key = key.lstrip("-").rpartition(".") if sections[file] is Sets else ("", "", key.lstrip("-"))
    section, problems, key = OneSet if one_set else sections[file], Problems(), key.lower().replace("_", "-")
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
        values = values | dict([_parsed(text, sections)]) if text else {}
    return values


def write_layer(folder: Path, values: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    settings = [(*name.split(".", 1), value) for name, value in values.items()]
    for stem in {file for file, _, _ in settings}:
        write_lines(folder / f"{stem}.conf", (f"--{key}={value}" for file, key, value in settings if file == stem))
