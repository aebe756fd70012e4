"""How a job gets at the speech frames of its utterances. They are computed as needed, and never stored."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vcsvm.arrays import Array
from vcsvm.conf.schema import Features
from vcsvm.data.datadir import DataDir
from vcsvm.errors import UserError
from vcsvm.features.front_end import FrontEnd
from vcsvm.features.mapping import FeatureMapping
from vcsvm.io.archive import Archive
from vcsvm.io.dubm import read_dubm
from vcsvm.io.text import read_table
from vcsvm.recipe.plan import Plan


def front_end(options: Features, mapping_folder: str | None = None) -> FrontEnd:
    mapping = None
    if mapping_folder:
        channels = [read_dubm(path) for path in sorted(Path(mapping_folder).glob("channel.*.dubm"))]
        mapping = FeatureMapping(read_dubm(Path(mapping_folder) / "root.dubm"), channels)
    steps = options.drop_c0, options.rasta, options.delta_order, options.delta_window
    return FrontEnd(*steps, options.norm, options.norm_window, mapping)


class Frames:
    """The features of one data directory, as a step hands them out to its jobs."""

    def __init__(self, plan: Plan, data: DataDir, before_mapping: bool = False) -> None:
        vad = plan.vad(data).require()
        self._cepstra, self._vad = Archive.open(plan.mfcc(data).require() / "feats.scp"), Archive.open(vad / "vad.scp")
        self._options, mapping = plan.get(Features), None if before_mapping else plan.mapping()
        self._mapping = str(mapping.require()) if mapping else None
        if before_mapping:
            self._options = dataclasses.replace(self._options, norm="none")
        counts = {utterance: int(n) for utterance, n in read_table(vad / "utt2speech_frames").items()}
        self.counts = {utterance: n for utterance, n in counts.items() if n >= self._options.min_frames}
        self.silent = [utterance for utterance in counts if utterance not in self.counts]
        if not self.counts:
            cause = "check the level of the audio, and vad.conf"
            if data.speech.kind != "audio":
                cause = "the first column of the features must be the log energy, unless a vad.scp comes with them"
            raise UserError(f"{data.path}: the VAD found no speech in any utterance of {data.name}; {cause}")

    @property
    def dimension(self) -> int:
        return front_end(self._options).dimension(next(self._cepstra.read(self.counts)).shape[1])

    def part(self, utterances: Sequence[str]) -> dict[str, Any]:
        """The argument of read_frames."""
        archives = {"cepstra": self._cepstra.part(utterances), "vad": self._vad.part(utterances)}
        return archives | {"options": dataclasses.asdict(self._options), "mapping": self._mapping}


def read_frames(part: dict[str, Any]) -> Iterator[tuple[str, Array]]:
    process = front_end(Features(**part["options"]), part["mapping"])
    cepstra, vad = Archive(*part["cepstra"]), Archive(*part["vad"])
    for utterance, features, voiced in zip(cepstra.entries, cepstra.read(), vad.read(), strict=True):
        yield utterance, process(features, voiced != 0)
