"""One Kaldi data directory. Tables are read when they are first needed, and never written."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from vcsvm.errors import Problems, UserError, first_few, near_miss
from vcsvm.io.files import digest, signature
from vcsvm.io.scp import arks_by_stem, files_behind, parse_entry, read_entries
from vcsvm.io.text import one_word, read_lines, read_table, word_set

# The usual names of each kind of input, in order of preference.
SCP_NAMES = {"audio": ("wav.scp",), "feats": ("feats.scp",), "vectors": ("vector.scp", "ivector.scp", "xvector.scp")}
_INPUT_FILES = {"vad.scp", *(name for names in SCP_NAMES.values() for name in names)}
_MAY_BE_EMPTY = "utt2session", "utt2uniq"
_FIX = "utils/fix_data_dir.py keeps the utterances that are in both"


class Cut(NamedTuple):
    """Where an utterance's audio is. `end` is -1 for the end of the recording."""

    audio: str
    side: int | None = None
    start: float = 0.0
    end: float = -1.0


def by_recording(cuts: Mapping[str, Cut]) -> list[list[str]]:
    """The utterances of each side of a recording, in the order of their starts."""
    utterances: dict[tuple[str, int | None], list[str]] = {}
    for utterance in sorted(cuts, key=lambda u: (cuts[u].audio, cuts[u].side or 0, cuts[u].start)):
        utterances.setdefault(cuts[utterance][:2], []).append(utterance)
    return list(utterances.values())


def parse_gender(value: str) -> str:
    if value.lower() not in ("m", "f", "male", "female"):
        raise ValueError(f"has the sex '{value}', which is not m or f")
    return value[0].lower()


def parse_segment(value: str) -> str:
    try:
        recording, start, end, *channel = value.split()
        times = float(start), float(end)
        if len(channel) > 1 or not all(word.isdigit() for word in channel):
            raise ValueError
    except ValueError:
        raise ValueError(f"should be followed by 'recording start end [channel, from 0]', not by '{value}'") from None
    if not all(map(math.isfinite, times)) or times[0] < 0 or (times[1] < times[0] and times[1] != -1):
        raise ValueError(f"runs from {start} to {end}; the end must follow the start, or be -1")
    return " ".join([recording, *map(str, times), *channel])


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
    # A hash of each entry's values, or None for one that is constant. The scan fills it in.
    values: dict[str, int | None] = field(default_factory=dict)
    silent: Collection[str] = ()  # Utterances that have no vector because they have no speech.

    @cached_property
    def fingerprint(self) -> str:
        """Changes when an entry does, or the size or time of a file that one names."""
        values = {cut.audio for cut in self.entries.values()} if self.kind == "audio" else self.entries.values()
        return digest([self.entries, [signature(path) for path in files_behind(values, self.root)]])


def require_all(ids: Collection[str], have: Collection[str], place: object, lack: str, cure: str) -> None:
    """Raise "PLACE: N LACK: ids; CURE" if N of the `ids` are not in `have`. Misspelt ids get other advice."""
    if lost := [name for name in ids if name not in have]:
        cure = near_miss(lost, set(have).difference(ids)) or cure
        raise UserError(f"{place}: {len(lost)} {lack}: {first_few(lost)}; {cure}")


class DataDir:
    def __init__(self, path: Path, root: str, name: str = "", scps: Sequence[Path] = ()) -> None:
        """`root` is where relative paths start. `scps` replace the directory's own."""
        self.path, self.root, self.name, self.given_scps = path, root, name or path.name, scps
        self._inputs: dict[str, Input | None] = {}
        # Each function returns the models of a trial list. Their mean vectors may be in the scp but not in utt2spk.
        self.model_lists: list[Callable[[], Iterable[str]]] = []

    def table(self, name: str, parse: Callable[[str], str] = one_word) -> dict[str, str]:
        """An optional table; empty if the file is absent."""
        if not os.path.lexists(self.path / name):
            return {}
        return read_table(self.path / name, parse, allow_empty=name in _MAY_BE_EMPTY)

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

    @cached_property
    def utt2uniq(self) -> dict[str, str]:
        return self.table("utt2uniq")

    @cached_property
    def silent(self) -> set[str]:
        return {line for _, line in read_lines(self.path / "silent")} if (self.path / "silent").exists() else set()

    @cached_property
    def spk2utt(self) -> dict[str, list[str]]:
        table: dict[str, list[str]] = {}
        for utterance, speaker in self.utt2spk.items():
            table.setdefault(speaker, []).append(utterance)
        return table

    def check_label_tables(self, problems: Problems) -> None:
        for name in ("utt2spk", "spk2gender", "utt2chan", "model2spk", "utt2uniq"):
            with problems.noting():
                getattr(self, name)

    def person(self, utterance: str) -> str | None:
        """Who speaks, if that is known. In NIST directories utt2spk gives a model id, and model2spk the person."""
        speaker = self.utt2spk.get(utterance) or (utterance if utterance in self.spk2utt else None)
        return None if speaker is None else self.model2spk.get(speaker, speaker)

    def channels(self, utterances: Collection[str], why: str) -> dict[str, str]:
        require_all(
            utterances, self.utt2chan, self.path / "utt2chan", "utterances have no channel", f"{why} needs them"
        )
        if len({self.utt2chan[utterance] for utterance in utterances}) < 2:
            raise UserError(f"{self.path / 'utt2chan'}: {why} needs at least two channels")
        return {utterance: self.utt2chan[utterance] for utterance in utterances}

    def stated_person(self, utterance: str) -> str | None:
        """As `person`, but None for an utterance that is its own speaker, which is how Kaldi marks an unknown one."""
        person = self.person(utterance)
        return None if self.utt2spk.get(utterance) == utterance == person else person

    def _kind_of(self, files: Sequence[Path]) -> str:
        for kind, names in SCP_NAMES.items():
            if files[0].name.removesuffix(".gz") in names:
                return kind
        from vcsvm.io.ark import ArkReader, index_ark  # Loads numpy, which the usual names do not need.

        lines = (line.split(None, 1) for _, line in read_lines(files[0]))
        key, *rest = next(index_ark(files[0]) if files[0].suffix == ".ark" else lines, ["-"])
        with ArkReader(self.root) as reader:
            if not rest or parse_entry(rest[0]).offset is None or reader.holds_audio(rest[0]):
                return "audio"
            shape = reader.shape(key, rest[0])
        return "vectors" if len(shape) == 1 or shape[0] == 1 else "feats"

    def _by_kind(self, groups: Collection[Sequence[Path]], problem: str) -> dict[str, Sequence[Path]]:
        files_of_kind = {self._kind_of(files): files for files in groups}
        if len(files_of_kind) < len(groups):
            raise UserError(problem)
        return files_of_kind

    @cached_property
    def scps(self) -> dict[str, Sequence[Path]]:
        """For each kind of input that there is, its scp file; in a directory with no scp at all, its arks."""
        if self.given_scps:
            problem = f"sets.conf: --{self.name}.scp names two files of one kind; join them with cat"
            return self._by_kind([[scp] for scp in self.given_scps], problem)
        if not self.path.is_dir():
            raise UserError(f"{self.path}: no such data directory; check --data and sets.conf")
        if broken := [path for path in self.path.iterdir() if path.name in _INPUT_FILES and not path.exists()]:
            raise UserError(f"{broken[0]}: is a link to nothing; mend or remove it")
        usual: dict[str, Sequence[Path]] = {}
        for kind, names in SCP_NAMES.items():
            paths = [self.path / name for name in names if (self.path / name).exists()]
            if paths:
                usual[kind] = paths[:1]
        if usual:
            return usual
        lack = f"{self.path}: has no wav.scp, feats.scp or vector.scp"
        naming = f"name the one to read with --{self.name}.scp in sets.conf"
        if others := sorted(path.name for path in self.path.glob("*.scp*") if path.name != "vad.scp"):
            raise UserError(f"{lack}, but {first_few(others)}; {naming}")
        if arks := [files for stem, files in arks_by_stem(self.path).items() if "vad" not in stem]:
            return self._by_kind(arks, f"{lack}, and several arks of one kind; {naming}")
        raise UserError(lack)

    def _cuts(self, scp: Path) -> dict[str, Cut]:
        recordings = read_table(scp)
        sides = {key: "AB".index(value[-1]) for key, value in self.table("reco2file_and_channel", parse_side).items()}
        segments = {utt: value.split() for utt, value in self.table("segments", parse_segment).items()}
        if not segments:
            return {key: Cut(entry, sides.get(key)) for key, entry in recordings.items()}
        named = sorted({recording for recording, *_ in segments.values()})
        require_all(named, recordings, self.path / "segments", f"recordings are not in {scp}", _FIX)
        cuts = {}
        for utterance, (recording, start, end, *channel) in segments.items():
            side = int(channel[0]) if channel else sides.get(recording)
            cuts[utterance] = Cut(recordings[recording], side, float(start), float(end))
        return cuts

    def _labelled(self, scp: Path, entries: dict[str, Any], silent: Collection[str]) -> dict[str, Any]:
        """The entries of utt2spk's utterances, and those that a trial list names as models."""
        known = {*self.utt2spk, *(model for models in self.model_lists for model in models())}
        labels, problems = self.path / "utt2spk", Problems()
        if not self.given_scps:
            with problems.noting():
                # A key that names a speaker is that speaker's mean vector, which needs no label.
                ids = [key for key in entries if key not in self.spk2utt or key in known]
                require_all(ids, known, labels, f"utterances of {scp.name} have no speaker", f"add them, or {_FIX}")
        # An scp kept elsewhere may serve several sets, or lack what its extractor found no speech in.
        if not self.given_scps or entries.keys().isdisjoint(self.utt2spk):
            with problems.noting():
                cure = "name another scp" if self.given_scps else _FIX
                require_all(
                    [u for u in self.utt2spk if u not in silent], entries, labels, f"utterances are not in {scp}", cure
                )
        problems.stop_if_any()
        return {key: entry for key, entry in entries.items() if key in known}

    def _read_input(self, kind: str, files: Sequence[Path]) -> Input:
        entries: dict[str, Any] = self._cuts(files[0]) if kind == "audio" else read_entries(files)
        silent = self.silent if kind == "vectors" else ()
        if self.utt2spk and entries.keys() != self.utt2spk.keys():
            entries = self._labelled(files[0], entries, silent)
        return Input(kind, files[0], self.root, entries, silent=silent)

    def input(self, kind: str) -> Input | None:
        if kind not in self._inputs:
            self._inputs[kind] = self._read_input(kind, self.scps[kind]) if kind in self.scps else None
        return self._inputs[kind]

    @property
    def speech(self) -> Input:
        """What the GMM systems start from: the features if there are any, else the audio."""
        if speech := self.input("feats") or self.input("audio"):
            return speech
        raise UserError(f"{self.path}: has only vectors, but the systems need audio or features; try --systems vectors")

    @property
    def vectors(self) -> Input:
        if vectors := self.input("vectors"):
            if not self.given_scps and vectors.scp.name == "ivector.scp" and (self.path / "xvector.scp").exists():
                raise UserError(f"{self.path}: has ivector.scp and xvector.scp; choose with --SET.scp in sets.conf")
            return vectors
        raise UserError(f"{self.path}: has no vector.scp, ivector.scp or xvector.scp for the system `vectors`")

    def required(self, kind: str) -> Input:
        """`kind` is what a system reads: speech or vectors."""
        return self.vectors if kind == "vectors" else self.speech

    @cached_property
    def vad(self) -> Input | None:
        """The user's own decisions, which count only together with the user's own features."""
        if self.speech.kind != "feats":
            return None
        candidates = [[path] for path in (self.speech.scp.with_name("vad.scp"), self.path / "vad.scp") if path.exists()]
        if self.speech.scp.suffix == ".ark":
            candidates += [files for stem, files in arks_by_stem(self.path).items() if "vad" in stem]
        if not candidates:
            return None
        scp, table = candidates[0][0], read_entries(candidates[0])
        require_all(self.speech.entries, table, scp, "utterances have no decisions", _FIX)
        return Input("vad", scp, self.root, {utt: table[utt] for utt in self.speech.entries})
