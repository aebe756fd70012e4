"""An experiment keeps the defaults that it was made with: those of conf/, and those of its recipe."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vcsvm.conf.options import flag, rules, show
from vcsvm.conf.settings import read_section
from vcsvm.errors import Problems
from vcsvm.io.files import write_lines
from vcsvm.io.output import read_stamp

Kept = dict[str, dict[str, str]]  # For each conf file, values by the names of their options.
# For each conf file and option that has changed: its value in format 1, then any that it comes with now.
Changes = Mapping[str, Mapping[str, Sequence[str]]]
OF_RECIPE = "recipe"  # The subfolder of the kept defaults that goes on top of the recipe's conf.
_MADE_IN = {"vad": "vad/*", "features": "ubm", "ubm": "ubm", "map": "gsv/vectors/*", "gmm": "gmm/scores/*/none"}


def changes(sections: Mapping[str, type], of_recipe: Changes) -> Changes:
    ours = {
        file: {n: (show(r.was), show(getattr(section, n))) for n, r in rules(section).items() if r.was is not None}
        for file, section in sections.items()
    }
    return {file: own for file, own in ours.items() if own} | {f"{OF_RECIPE}/{f}": own for f, own in of_recipe.items()}


def of_format_1(exp: Path, changed: Changes) -> Kept:
    """For each option that has changed since, what the experiment's stamps say, or else its value then."""
    kept: Kept = {}
    for file, options in changed.items():
        pattern = _MADE_IN.get(Path(file).name)
        stamps = [read_stamp(folder) for folder in sorted(exp.glob(pattern))] if pattern else []
        made: dict[str, str] = next((stamp["options"] for stamp in stamps if stamp), {})
        kept[file] = {name: made.get(flag(name), values[0]) for name, values in options.items()}
    return kept


def write_layers(
    folder: Path, kept: Kept, changed: Changes, defaults: Sequence[Path], sections: Mapping[str, type]
) -> None:
    """`defaults` are conf/ and the recipe's folders. What the user has edited in them is left out."""
    (folder / OF_RECIPE).mkdir(parents=True, exist_ok=True)
    for file, values in kept.items():
        stem = Path(file).name
        stems, layers = dict.fromkeys([stem.partition("_")[0], stem]), defaults[: 1 if stem == file else None]
        files = [layer / f"{name}.conf" for layer in layers for name in stems]
        found: object = read_section(sections[next(iter(stems))], files, Problems())
        unedited = [n for n in values if show(getattr(found, n)) in changed.get(file, {}).get(n, ())[1:]]
        write_lines(folder / f"{file}.conf", (f"{flag(name)}={values[name]}" for name in unedited))
