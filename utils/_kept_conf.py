"""Write out, once, the defaults that an experiment of an earlier format was made with."""

import shutil
from pathlib import Path

from vcsvm.conf.options import flag, show
from vcsvm.conf.settings import read_section
from vcsvm.errors import Problems
from vcsvm.experiment import FILE, FORMAT, KEPT, KEPT_OF_RECIPE, Experiment
from vcsvm.io.files import new_directory, write_lines
from vcsvm.io.output import read_stamp, read_versioned
from vcsvm.recipes import root
from vcsvm.systems import all_sections

Values = dict[str, dict[str, str]]  # For each conf file, values by the names of their options.

_PAPERS_METHODS = "none,nap,vcsvm-equal,vcsvm-weighted,wccn,vcsvm-speaker,vcsvm-combined"
_LIBRISPEECH_METHODS = f"{_PAPERS_METHODS},cosine,cosine-vcsvm"
_SHORT_PARTS = "factors:vcsvm-weighted,ivector:plda"

# For each conf file and option whose default has changed: its value in format 1, and the one that it comes with now.
_CHANGED = {
    "augment": {"copies": ("0", "1")},
    "speech": {"detect": ("false", "true")},
    "features": {"norm_window": ("300", "0")},
    "ubm": {"num_gauss": ("512", "256")},
    "map": {"relevance_factor": ("16", "2"), "posterior_scale": ("1", "0.4")},
    "sweep": {"methods": (_PAPERS_METHODS, "")},
    "gmm": {"relevance_factor": ("0", "16")},
}
CHANGED_IN_LIBRISPEECH = {
    "recipe/map": {"relevance_factor": ("4", "2")},
    "recipe/gmm": {"relevance_factor": ("0", "2"), "score_norm": ("auto", "as"), "top_gaussians": ("5", "10")},
    "recipe/sweep_gsv": {"methods": (_LIBRISPEECH_METHODS, f"{_LIBRISPEECH_METHODS},cosine-combined")},
    "recipe/report": {
        "fuse": (
            f"gsv:cosine-vcsvm,gsv:cosine,{_SHORT_PARTS}",
            f"gsv:vcsvm-combined,gsv:cosine-combined,{_SHORT_PARTS}",
        )
    },
}
_STAMPS_WITH = {"features": "ubm", "ubm": "ubm", "map": "gsv/vectors/*", "gmm": "gmm/scores/*/none"}


def _changed(experiment: Experiment) -> dict[str, dict[str, tuple[str, str]]]:
    return _CHANGED | CHANGED_IN_LIBRISPEECH if experiment.recipe == "egs/librispeech" else _CHANGED


def _made_with(exp: Path, experiment: Experiment) -> Values:
    if experiment.vcsvm_format == 2:
        return read_versioned(exp / FILE, FORMAT).get("kept", {}) | {
            "augment": {"copies": "0"},
            "speech": {"detect": "false"},
        }
    values = {}
    for file, options in _changed(experiment).items():
        pattern = _STAMPS_WITH.get(Path(file).name)
        stamps = [read_stamp(folder) for folder in sorted(exp.glob(pattern))] if pattern else []
        stamped: dict[str, str] = next((stamp["options"] for stamp in stamps if stamp), {})
        values[file] = {name: stamped.get(flag(name), old) for name, (old, _) in options.items()}
    return values


def _is_edited(experiment: Experiment, file: str, name: str) -> bool:
    """Whether the user has given the key a value in conf/ or in the recipe's conf. That one is to hold."""
    stem = Path(file).name
    section = stem.partition("_")[0]
    layers = [root() / "conf", *experiment.recipe_layers] if file.startswith(KEPT_OF_RECIPE) else [root() / "conf"]
    files = [layer / f"{part}.conf" for layer in layers for part in dict.fromkeys([section, stem])]
    options: object = read_section(all_sections()[section], files, Problems())
    return show(getattr(options, name)) != _changed(experiment).get(file, {}).get(name, ("", None))[1]


def keep_conf(source: Path, exp: Path) -> None:
    """Give `exp` the kept defaults of `source`, which is itself or the experiment that it starts from."""
    if (exp / KEPT).exists():
        return
    if (source / KEPT).exists():
        shutil.copytree(source / KEPT, exp / KEPT)
        return
    experiment = Experiment.read(source)
    if experiment.vcsvm_format == FORMAT:
        return
    with new_directory(exp / KEPT) as folder:
        for file, values in _made_with(source, experiment).items():
            lines = [
                f"{flag(name)}={value}" for name, value in values.items() if not _is_edited(experiment, file, name)
            ]
            if lines:
                (folder / file).parent.mkdir(exist_ok=True)
                write_lines(folder / f"{file}.conf", lines)


def kept_settings(exp: Path) -> list[str]:
    """As FILE.KEY=VALUE."""
    settings = []
    for file in sorted((exp / KEPT).rglob("*.conf")):
        lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
        settings += [f"{file.stem}.{line[2:]}" for line in lines if line.startswith("--")]
    return settings
