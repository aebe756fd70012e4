"""An experiment keeps the defaults that it was made with."""

from collections.abc import Mapping
from pathlib import Path

from vcsvm.conf.options import flag, rules, show
from vcsvm.conf.settings import read_section
from vcsvm.errors import Problems
from vcsvm.io.files import write_lines
from vcsvm.io.output import read_stamp

Kept = dict[str, dict[str, str]]  # For each conf file, values by the names of their options.
_MADE_IN = {"vad": "vad/*", "features": "ubm", "ubm": "ubm", "map": "gsv/vectors/*"}


def of_format_1(exp: Path, sections: Mapping[str, type]) -> Kept:
    """For each option whose default has changed since, what the experiment's stamps say, or else that default."""
    kept: Kept = {}
    for file, section in sections.items():
        stamps = [read_stamp(folder) for folder in sorted(exp.glob(_MADE_IN[file]))] if file in _MADE_IN else []
        made: dict[str, str] = next((stamp["options"] for stamp in stamps if stamp), {})
        if own := {n: made.get(flag(n), show(rule.was)) for n, rule in rules(section).items() if rule.was is not None}:
            kept[file] = own
    return kept


def write_layer(
    folder: Path, kept: Mapping[str, Mapping[str, str]], defaults: Path, sections: Mapping[str, type]
) -> None:
    """The conf folder that goes on top of the `defaults`. It leaves out what the user has edited there."""
    folder.mkdir(exist_ok=True)
    for file, values in kept.items():
        found: object = read_section(sections[file], [defaults / f"{file}.conf"], Problems())
        unedited = [name for name in values if getattr(found, name) == getattr(sections[file], name)]
        write_lines(folder / f"{file}.conf", (f"{flag(name)}={values[name]}" for name in unedited))
