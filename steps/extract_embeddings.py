#!/usr/bin/env python3
"""Extract each utterance's embedding with a pretrained network.

OUT becomes a data dir with vector.scp, and with the list `silent` of the utterances that have no speech. The network is
slow, so audio that it has seen before is not given to it again: an embedding is taken from the earlier OUT, or from
below --reuse, wherever the samples are the same.
"""

import argparse
import hashlib
import os
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
import numpy as np
from _importing import SpeechStep, audio_shards

from vcsvm.arrays import Array
from vcsvm.conf.options import as_text, from_text, rules, show
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.data.samples import utterance_samples
from vcsvm.dirs.data import InputDir, write_scp, write_silent
from vcsvm.errors import UserError
from vcsvm.io.ark import ArkReader, writing_ark
from vcsvm.io.files import digest
from vcsvm.io.output import Output, identity
from vcsvm.io.reuse import Finished
from vcsvm.io.text import write_table
from vcsvm.jobs.tasks import Task
from vcsvm.neural.audio import levelled_speech, network_input
from vcsvm.neural.model_file import model_checksum, model_file
from vcsvm.neural.network import Network
from vcsvm.progress import say
from vcsvm.systems.neural import Neural

CHECKSUMS = "utt2checksum"  # Of the samples that the network was given.
_FRONT_END = [name for name in rules(Neural) if name != "model"]


@cache
def _network(file: str, options: Neural) -> Network:
    return Network(Path(file), options, int(os.environ.get("VCSVM_JOB_THREADS", "1")))


@cache
def _extracted_before(folders: tuple[str, ...]) -> dict[str, str]:
    """The scp entry of each embedding in these outputs, by the checksum of its samples."""
    entries: dict[str, str] = {}
    for folder in folders:
        earlier = InputDir(Path(folder), "")
        checksums = earlier.table(CHECKSUMS)
        entries |= {checksums[utterance]: entry for utterance, entry in earlier.stored("vector.scp").items()}
    return entries


class _Audio:
    """The samples that the network gets of some utterances. Their checksums are worked out as they are read."""

    def __init__(self, root: str, reading: Mfcc, speech: Mapping[str, Any]) -> None:
        """`speech` is empty, or has each utterance's entry of speech.scp and its gain."""
        self.root, self.reading, self.speech = root, reading, speech
        self.checksums: dict[str, str] = {}

    def _summed(self, utterance: str, pieces: Iterator[Array]) -> Iterator[Array]:
        checksum = hashlib.sha256(show(self.reading.sample_frequency).encode())
        for piece in pieces:
            checksum.update(piece.astype(np.float32).tobytes())
            yield piece
        self.checksums[utterance] = checksum.hexdigest()[:32]

    def read(self, cuts: Mapping[str, Any]) -> Iterator[tuple[str, Iterator[Array]]]:
        rate = self.reading.sample_frequency
        with ArkReader(self.root) as reader:
            for utterance, pieces in utterance_samples({u: Cut(*cuts[u]) for u in cuts}, self.root, self.reading):
                if self.speech:
                    entry, gain = self.speech[utterance]
                    pieces = levelled_speech(pieces, rate, reader.read(utterance, entry), gain)
                yield utterance, self._summed(utterance, pieces)


def extract(
    folder: Path,
    name: str,
    cuts: dict[str, Any],
    speech: dict[str, Any],
    model: str,
    options: dict[str, str],
    root: str,
    highest_rate: float,
    channel: int,
    earlier: list[str],
) -> dict[str, Any]:
    """Write the embeddings of some utterances. `earlier` are the outputs from which known ones are taken."""
    network = _network(model, from_text(Neural, options))
    audio = _Audio(root, network_input(network.rate, highest_rate, channel), speech)
    known = _extracted_before(tuple(earlier))
    if known:  # The checksums are needed first, so the audio is read twice.
        for _, pieces in audio.read(cuts):
            for _piece in pieces:
                pass
    new = {utterance: cut for utterance, cut in cuts.items() if audio.checksums.get(utterance) not in known}
    with writing_ark(folder / f"vector.{name}.ark") as ark, ArkReader("") as reader:
        for utterance in cuts:
            if utterance not in new:
                ark.write(utterance, reader.read(utterance, known[audio.checksums[utterance]]))
        for utterance, pieces in audio.read(new):
            embedding = network.embed(pieces, audio.reading.sample_frequency)
            if embedding is not None:
                ark.write(utterance, embedding)
    return {"vectors": ark.entries, "checksums": audio.checksums, "taken": len(cuts) - len(new)}


class ExtractEmbeddings(SpeechStep):
    inputs: ClassVar = {"model": "an ONNX file, or hf:OWNER/NAME/FILE", "data": "a Kaldi data dir with wav.scp"}
    keys: ClassVar = {Neural: _FRONT_END, Mfcc: ("channel",)}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "audio above this rate is first brought down to it, so that all recordings have one bandwidth"
        parser.add_argument("--highest-rate", type=float, default=0.0, metavar="HZ", help=about)
        super().add_arguments(parser)

    @cached_property
    def model(self) -> Path:
        return model_file(self.arguments.model)

    def plan(self) -> Output:
        if self.arguments.highest_rate and not self.arguments.highest_rate >= 1000:
            raise UserError(f"--highest-rate: {self.arguments.highest_rate:g} must be at least 1000")
        front_end = as_text(self.get(Neural), *_FRONT_END)
        options = front_end | self.texts(Mfcc)["mfcc"] | {"--highest-rate": show(self.arguments.highest_rate)}
        inputs = {"network": model_checksum(self.model), "audio": self.data.audio_identity}
        shown_name = f"{os.path.basename(self.arguments.model)}@{inputs['network'][:8]}"  # Many are called model.onnx.
        settings = {"neural": {"--model": shown_name} | front_end}
        if self.speech:
            inputs["speech"] = identity(self.speech.stamp)
            settings |= self.speech.settings
        about = self.about(settings, system="neural", space=digest([inputs["network"], front_end]))
        return Output(self.out, 1, options, inputs, about, self.data.labels())

    def _earlier_outputs(self) -> list[Path]:
        """Those of the same network, front end and code."""
        if self.arguments.force:
            return []
        finished = Finished([self.out, *self.arguments.reuse])
        wanted = self.output.version, self.output.about["space"], self.code
        folders = []
        for folder, stamp in finished.stamps.items():
            made_with = stamp["version"], stamp.get("about", {}).get("space"), stamp.get("code", {})
            if made_with == wanted and CHECKSUMS in stamp["files"] and finished.is_whole(folder):
                folders.append(folder)
        return folders

    def make(self, folder: Path) -> None:
        options, utterances = self.get(Neural), self.data.audio.entries
        Network(self.model, options, 1).dimension()  # A model that does not fit is refused before any job starts.
        tasks = []
        for name, cuts in audio_shards(utterances, smallest=4).items():  # Small, so that the jobs end together.
            tasks.append(Task(folder, name, {"cuts": cuts, "speech": self.detections(cuts)}))
        shared = {
            "model": self.model,
            "options": as_text(options, *_FRONT_END),
            "root": self.data.root,
            "highest_rate": self.arguments.highest_rate,
            "channel": self.get(Mfcc).channel,
            "earlier": self._earlier_outputs(),
        }
        parts = self.launcher.run(f"embeddings {self.out.name}", extract, tasks, shared)

        embedded = {utterance for part in parts for utterance in part["vectors"]}
        if not embedded:
            raise UserError(f"{self.data.path}: no utterance has speech, so there is nothing to extract")
        write_scp(folder / "vector.scp", self.out, (part["vectors"] for part in parts))
        write_table(folder / CHECKSUMS, {u: checksum for part in parts for u, checksum in part["checksums"].items()})
        if taken := sum(part["taken"] for part in parts):
            say(f"{self.out.name}: {taken} of {len(utterances)} embeddings had been extracted before")
        write_silent(folder, self.out, sorted(utterances.keys() - embedded))


if __name__ == "__main__":
    ExtractEmbeddings.main()
