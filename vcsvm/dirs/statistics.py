"""The Baum-Welch statistics of a data dir under a UBM. A directory of its supervectors has them already."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from vcsvm.conf.options import from_text, stamped
from vcsvm.conf.schema import Features, Map
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.models import UBM_FILE, ModelDir
from vcsvm.io.output import Output, scratch
from vcsvm.jobs.launcher import Launcher

if TYPE_CHECKING:
    from vcsvm.dirs.frames import Frames, StoredStatistics


def inherited_map(own: Map, given: Container[str], *feats: InputDir) -> Map:
    """The settings of the first directory that holds supervectors, but for those `given` on the command line."""
    earlier = next((from_text(Map, data.settings["map"]) for data in feats if "map" in data.settings), own)
    return replace(earlier, **{name: value for name, value in vars(own).items() if name in given})


@dataclass
class StatisticsOf:
    model: ModelDir  # A UBM, or an extractor that holds one.
    feats: InputDir
    options: Map

    def __post_init__(self) -> None:
        self.model.check_front_end(self.feats)
        stamp = self.feats.stamp
        self.at_hand = "counts.scp" in stamp.get("files", ()) and stamp["key"] == self.output(Path()).key

    def output(self, path: Path) -> Output:
        """The directory of supervectors that has them, or would."""
        return Output(path, 1, stamped(self.options), {"UBM": self.model.ubm, "VAD": self.feats.identity("vad")})

    @property
    def identity(self) -> str:
        return self.feats.identity("vectors") if self.at_hand else self.output(Path()).key

    def frames(self) -> Frames:
        from vcsvm.dirs.frames import Frames

        return Frames(self.feats, self.model.get(Features, "features"), self.model.path)

    def stored(self, launcher: Launcher, folder: Path, name: str = "statistics") -> StoredStatistics:
        """Unless they are at hand, jobs put them into the scratch part of the unfinished output `folder`."""
        from vcsvm.dirs.frames import StoredStatistics, accumulate

        ubm, relevance, into = self.model.path / UBM_FILE, self.options.relevance_factor, scratch(folder) / name
        if self.at_hand:
            return StoredStatistics(str(ubm), relevance, "", *map(self.feats.stored, ("vector.scp", "counts.scp")))
        into.mkdir(exist_ok=True)
        entries = accumulate(launcher, f"{name} {self.feats.name}", self.frames(), ubm, relevance, folder, into)
        return StoredStatistics(str(ubm), relevance, str(into), *entries)
