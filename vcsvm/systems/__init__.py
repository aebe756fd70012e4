"""The systems: what represents an utterance. Each file here declares one, as SYSTEM, and is named after it.

Every step reads them all, so they import numerical libraries only inside their functions.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from vcsvm.conf.schema import SECTIONS
from vcsvm.errors import UserError, nearest


@dataclass(frozen=True)
class Extractor:
    """A model that is trained on Baum-Welch statistics, and turns them into short vectors.

    Statistics are counts (utterances, gaussians), and whitened first-order ones (utterances, gaussians, dimension).
    """

    # train(read, groups, shape, options) returns the model's arrays by name. `read` gives the statistics of a list of
    # utterances, `groups` are such lists, and `shape` is (gaussians, dimension). An array called `objective` is
    # written as text.
    train: Callable[..., dict[str, Any]]
    # load(arrays) returns a function extract(counts, first), which gives (utterances, size) vectors.
    load: Callable[[dict[str, Any]], Callable[[Any, Any], Any]]
    size: Callable[[Any], int]  # size(options) is the largest number of factors that the model can have.
    by_speaker: bool = False  # If true, a group is all utterances of a speaker. If false, it is one utterance.


@dataclass(frozen=True)
class System:
    reads: str = "speech"  # "speech" for audio or features, or "vectors".
    options: type | None = None  # The dataclass of the options in NAME.conf.
    extractor: Extractor | None = None
    has_vectors: bool = True  # If not, it scores frames and has no back end.
    pretrained: bool = False  # If true, a network turns the audio into vectors, and no UBM is needed.
    # Where its defaults differ from those of svm.conf or sweep.conf: the text of conf/svm_NAME.conf, and so on.
    own_conf: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def needs_ubm(self) -> bool:
        return self.reads == "speech" and not self.pretrained

    @property
    def short(self) -> bool:
        """Whether it is meant for vectors of a few hundred dimensions."""
        return bool(self.extractor) or not self.needs_ubm


@cache
def all_systems() -> dict[str, System]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return {name: importlib.import_module(f"{__name__}.{name}").SYSTEM for name in names}


def all_sections() -> dict[str, type]:
    """The conf sections, with those of the systems."""
    return SECTIONS | {name: system.options for name, system in all_systems().items() if system.options}


def system_named(name: str) -> System:
    if name not in all_systems():
        raise UserError(f"--systems: unknown system {name}{nearest(name, all_systems())}")
    return all_systems()[name]


def file_of(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.py")


def checked_systems(names: Iterable[str]) -> list[str]:
    """Return the names without blanks and repeats. Raises UserError for an unknown one."""
    checked = []
    for name in map(str.strip, names):
        if name and name not in checked:
            system_named(name)
            checked.append(name)
    return checked
