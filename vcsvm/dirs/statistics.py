"""The Baum-Welch statistics of a data dir under a UBM. A directory of its supervectors has them already."""

from collections import ChainMap
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from vcsvm.conf.options import as_text, from_text, stamped
from vcsvm.conf.schema import Features, Map
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.frames import Frames, StoredStatistics, accumulate, centre_file
from vcsvm.dirs.models import UBM_FILE, ModelDir
from vcsvm.errors import UserError
from vcsvm.io.output import Output, scratch
from vcsvm.jobs.launcher import Launcher

Chooser = Callable[[Iterable[str]], list[str]]


def inherited_map(options: Map, given: Container[str], *earlier: InputDir | ModelDir) -> Map:
    """Each setting from the command line if it is `given` there, else from the first input that was made with it."""
    texts = ChainMap(*(source.settings.get("map", {}) for source in earlier), as_text(options))
    return replace(from_text(Map, texts), **{name: value for name, value in vars(options).items() if name in given})


@dataclass
class StatisticsOf:
    model: ModelDir  # A UBM, or an extractor that holds one.
    feats: InputDir
    options: Map

    def __post_init__(self) -> None:
        self.model.check_front_end(self.feats)
        centred = from_text(Map, self.model.settings.get("map", {})).posterior_scale
        if self.options.posterior_scale not in (1, centred):
            raise UserError(
                f"{self.model.path} is for --posterior-scale={centred:g}; give steps/train_ubm.py the scale "
                f"{self.options.posterior_scale:g}, which does not train it again"
            )
        stamp = self.feats.stamp
        self.at_hand = "counts.scp" in stamp.get("files", ()) and stamp["key"] == self.output(Path()).key

    def output(self, path: Path) -> Output:
        """The directory of supervectors that has them, or would."""
        return Output(path, 1, stamped(self.options), {"UBM": self.model.ubm, "VAD": self.feats.identity("vad")})

    @property
    def identity(self) -> str:
        return self.feats.identity("vectors") if self.at_hand else self.output(Path()).key

    def frames(self) -> Frames:
        return Frames(self.feats, self.model.get(Features, "features"), self.model.path)

    def stored(
        self, launcher: Launcher, folder: Path, name: str = "statistics", choose: Chooser = list
    ) -> StoredStatistics:
        """Those of the utterances that `choose` picks from all with speech.

        Unless they are at hand, jobs put them into the scratch part of the unfinished output `folder`.
        """
        ubm = self.model.path / UBM_FILE
        into = scratch(folder) / name
        origin = str(centre_file(ubm, self.options)), self.options.relevance_factor
        if self.at_hand:
            whole = StoredStatistics(*origin, "", *map(self.feats.stored, ("vector.scp", "counts.scp")))
            return StoredStatistics(**whole.part(choose(whole.vectors)))
        into.mkdir(exist_ok=True)
        frames = self.frames()
        frames.counts = {utterance: frames.counts[utterance] for utterance in choose(frames.counts)}
        entries = accumulate(launcher, f"{name} {self.feats.name}", frames, ubm, self.options, folder, into)
        return StoredStatistics(*origin, str(into), *entries)
