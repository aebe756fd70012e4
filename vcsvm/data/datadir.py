"""One Kaldi data directory. Tables are read when they are first needed, and never written."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from vcsvm.errors import Problems, UserError, first_few
from vcsvm.io.ark import ArkReader
from vcsvm.io.files import digest, signature
from vcsvm.io.pipes import files_named, is_pipe
from vcsvm.io.text import one_word, read_lines, read_table, word_set

# The usual names of each kind of input, in order of preference.
SCP_NAMES = {"audio": ("wav.scp",), "feats": ("feats.scp",), "vectors": ("vector.scp", "ivector.scp", "xvector.scp")}
_INPUT_FILES = {"vad.scp", *(name for names in SCP_NAMES.values() for name in names)}
_OFFSET = re.compile(r":[0-9]+(\[[0-9:, ]*\])?$|\[[0-9:, ]*\]$")


class Cut(NamedTuple):
    """Where an utterance's audio is. `end` is -1 for the end of the recording."""

    audio: str
    side: int | None = None
    start: float = 0.0
    end: float = -1.0


def parse_gender(value: str) -> str:
    if value.lower() not in ("m", "f", "male", "female"):
        raise ValueError(f"has the sex '{value}', which is not m or f")
    return value[0].lower()


def parse_segment(value: str) -> str:
    try:
        recording, start, end = value.split()
        times = float(start), float(end)
    except ValueError:
        raise ValueError(f"should be followed by 'recording start end', not by '{value}'") from None
    if not all(map(math.isfinite, times)) or times[0] < 0 or (times[1] < times[0] and times[1] != -1):
        raise ValueError(f"runs from {start} to {end}; the end must follow the start, or be -1")
    return f"{recording} {times[0]} {times[1]}"


def parse_side(value: str) -> str:
    *file, side = value.split()
    if len(file) != 1 or side.upper() not in ("A", "B", "1", "2"):
        raise ValueError(f"should be followed by 'file A|B', not by '{value}'")
    return f"{file[0]} {'A' if side.upper() in 'A1' else 'B'}"


@dataclass
class Input:
    """One scp of a directory, by utterance: Cuts for audio, else scp entries."""

    kind: str
    scp: Path
    root: str
    entries: Mapping[str, Any]

    @cached_property
    def fingerprint(self) -> str:
        """Changes when an entry does, or the size or time of a file that one names."""
        values = {cut.audio for cut in self.entries.values()} if self.kind == "audio" else self.entries.values()
        names = {_OFFSET.sub("", value) for value in values}
        files = {os.path.join(self.root, name) for name in names if not is_pipe(name)}
        files.update(path for name in filter(is_pipe, names) for path in files_named(name, self.root))
        return digest([self.entries, [signature(path) for path in sorted(files)]])


class DataDir:
    def __init__(self, path: Path, root: str, name: str = "", scps: Sequence[Path] = ()) -> None:
        """`root` is where relative paths start. `scps` replace the directory's own."""
        self.path, self.root, self.name, self.given_scps = path, root, name or path.name, scps
        self._inputs: dict[str, Input | None] = {}

    def table(self, name: str, parse: Callable[[str], str] = one_word) -> dict[str, str]:
        """An optional table; empty if the file is absent."""
        return read_table(self.path / name, parse) if os.path.lexists(self.path / name) else {}

    @cached_property
    def utt2spk(self) -> dict[str, str]:
        if (self.path / "utt2spk").exists():
            return self.table("utt2spk")
        speakers = self.table("spk2utt", word_set)
        table = {utt: speaker for speaker, utts in speakers.items() for utt in utts.split()}
        if len(table) != sum(len(utts.split()) for utts in speakers.values()):
            raise UserError(f"{self.path / 'spk2utt'}: gives an utterance to two speakers; write utt2spk instead")
        return dict(sorted(table.items()))

    @cached_property
    def spk2gender(self) -> dict[str, str]:
        return self.table("spk2gender", parse_gender)

    @cached_property
    def utt2chan(self) -> dict[str, str]:
        return self.table("utt2chan")

    @cached_property
    def model2spk(self) -> dict[str, str]:
        return self.table("model2spk")

    def check_label_tables(self, problems: Problems) -> None:
        for name in ("utt2spk", "spk2gender", "utt2chan", "model2spk"):
            with problems.noting():
                getattr(self, name)

    def person(self, utterance: str) -> str | None:
        """Who speaks, if that is known. In NIST directories utt2spk gives a model id, and model2spk the person."""
        speaker = self.utt2spk.get(utterance)
        return None if speaker is None else self.model2spk.get(speaker, speaker)

    def _kind_of(self, scp: Path) -> str:
        for kind, names in SCP_NAMES.items():
            if scp.name.removesuffix(".gz") in names:
                return kind
        key, *rest = next((line for _, line in read_lines(scp)), "-").split(None, 1)
        if not rest or not re.search(r":[0-9]+(\[.*\])?$", rest[0]):
            return "audio"
        with ArkReader(self.root) as reader:
            shape = reader.shape(key, rest[0])
        return "vectors" if len(shape) == 1 or shape[0] == 1 else "feats"

    @cached_property
    def scps(self) -> dict[str, Path]:
        """The scp file of each kind of input that there is."""
        if self.given_scps:
            given = {self._kind_of(scp): scp for scp in self.given_scps}
            if len(given) < len(self.given_scps):
                raise UserError(f"sets.conf: --{self.name}.scp names two files of one kind; join them with cat")
            return given
        if not self.path.is_dir():
            raise UserError(f"{self.path}: no such data directory; check --data and sets.conf")
        if broken := [path for path in self.path.iterdir() if path.name in _INPUT_FILES and not path.exists()]:
            raise UserError(f"{broken[0]}: is a link to nothing; mend or remove it")
        found = {kind: [self.path / n for n in names if (self.path / n).exists()] for kind, names in SCP_NAMES.items()}
        if not any(found.values()):
            raise UserError(f"{self.path}: has no wav.scp, feats.scp or vector.scp")
        return {kind: paths[0] for kind, paths in found.items() if paths}

    def _cuts(self, scp: Path) -> dict[str, Cut]:
        recordings = read_table(scp)
        sides = {key: "AB".index(value[-1]) for key, value in self.table("reco2file_and_channel", parse_side).items()}
        segments = {utt: value.split() for utt, value in self.table("segments", parse_segment).items()}
        if not segments:
            return {key: Cut(entry, sides.get(key)) for key, entry in recordings.items()}
        if lost := sorted({recording for recording, _, _ in segments.values()} - recordings.keys()):
            raise UserError(
                f"{self.path / 'segments'}: {len(lost)} recordings are not in {scp}: {first_few(lost)}; "
                "utils/fix_data_dir.py removes their utterances"
            )
        return {utt: Cut(recordings[r], sides.get(r), float(a), float(b)) for utt, (r, a, b) in segments.items()}

    def _read_input(self, kind: str, scp: Path) -> Input:
        entries: dict[str, Any] = self._cuts(scp) if kind == "audio" else read_table(scp)
        if self.given_scps and self.utt2spk:
            # An scp kept elsewhere may serve several sets, or lack what its extractor found no speech in.
            entries = {utt: entries[utt] for utt in self.utt2spk if utt in entries}
            if not entries:
                raise UserError(f"{scp}: has none of the utterances in {self.path / 'utt2spk'}")
        elif self.utt2spk and entries.keys() != self.utt2spk.keys():
            problems = Problems()
            for have, lack, names in ((entries, self.utt2spk, "has no speaker for"), (self.utt2spk, entries, "lists")):
                if lost := [utt for utt in have if utt not in lack]:
                    problems.add(
                        f"{self.path / 'utt2spk'}: {names} {len(lost)} utterances that are "
                        f"{'' if have is entries else 'not '}in {scp.name}: {first_few(lost)}; "
                        "utils/fix_data_dir.py keeps those that are in both"
                    )
            problems.stop_if_any()
        return Input(kind, scp, self.root, entries)

    def input(self, kind: str) -> Input | None:
        if kind not in self._inputs:
            self._inputs[kind] = self._read_input(kind, self.scps[kind]) if kind in self.scps else None
        return self._inputs[kind]

    @property
    def speech(self) -> Input:
        """What the GMM systems start from: the features if there are any, else the audio."""
        if found := self.input("feats") or self.input("audio"):
            return found
        raise UserError(f"{self.path}: has only vectors, but the systems need audio or features; try --systems vectors")

    @property
    def vectors(self) -> Input:
        if found := self.input("vectors"):
            if not self.given_scps and found.scp.name == "ivector.scp" and (self.path / "xvector.scp").exists():
                raise UserError(f"{self.path}: has ivector.scp and xvector.scp; choose with --SET.scp in sets.conf")
            return found
        raise UserError(f"{self.path}: has no vector.scp, ivector.scp or xvector.scp for the system `vectors`")

    def input_for(self, system: str) -> Input:
        return self.vectors if system == "vectors" else self.speech

    @cached_property
    def vad(self) -> Input | None:
        """The user's own decisions, which count only together with the user's own features."""
        if self.speech.kind != "feats":
            return None
        scp = next((p for p in (self.speech.scp.with_name("vad.scp"), self.path / "vad.scp") if p.exists()), None)
        if scp is None:
            return None
        table = read_table(scp)
        if lost := [utt for utt in self.speech.entries if utt not in table]:
            raise UserError(f"{scp}: lacks {len(lost)} utterances: {first_few(lost)}; run utils/fix_data_dir.py")
        return Input("vad", scp, self.root, {utt: table[utt] for utt in self.speech.entries})
