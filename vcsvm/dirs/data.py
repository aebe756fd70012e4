"""A data dir as the input of a step: the user's own, or one that another step has written."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from vcsvm.data.datadir import DataDir, Input
from vcsvm.errors import UserError, first_few
from vcsvm.io.files import digest, signature, write_lines
from vcsvm.io.output import checksum, identity, read_stamp
from vcsvm.io.pipes import is_pipe
from vcsvm.io.scp import files_behind, parse_entry
from vcsvm.io.text import read_table, word_set, write_table
from vcsvm.progress import say

_SCPS = {"feats": "feats.scp", "vad": "vad.scp", "vectors": "vector.scp"}


def stamp_of(path: Path) -> dict[str, Any]:
    """The stamp of a step's output; empty for any other directory."""
    stamp = read_stamp(path)
    if stamp and "about" not in stamp and "corpus" not in stamp["inputs"]:
        raise UserError(f"{path} has not been upgraded from 0.1.0; run ./run.sh --stop-stage 1 with its --exp")
    return stamp if stamp.get("about") else {}


def moved(path: str, about: Mapping[str, Any], here: Path) -> str:
    """The present path of a file that an output names. If the output was moved `here`, the file may have moved too."""
    if about["place"] == str(here) or not os.path.isabs(path):
        return path
    along = os.path.normpath(here / os.path.relpath(path, about["place"]))
    return along if os.path.exists(along) else path


def table_text(table: Mapping[str, object]) -> bytes:
    return "".join(f"{key} {table[key]}\n" for key in sorted(table)).encode()


def write_scp(path: Path, final_folder: Path, parts: Iterable[Mapping[str, str]]) -> None:
    """Join the `entries` of ArkWriters into an scp with absolute paths, as Kaldi's programs need."""
    write_table(path, {key: f"{final_folder}/{entry}" for part in parts for key, entry in part.items()})


def write_silent(folder: Path, final_folder: Path, silent: Sequence[str]) -> None:
    """Write the list of the utterances that get no vector, and tell the user of them."""
    write_lines(folder / "silent", silent)
    if silent:
        listed = f"{first_few(silent)}; all are in {final_folder / 'silent'}"
        say(f"{final_folder.name}: {len(silent)} utterances have too little speech and get no vector: {listed}")


class InputDir(DataDir):
    def __init__(self, path: Path, root: str, scps: Sequence[Path] = ()) -> None:
        if not path.is_dir():
            raise UserError(f"{path}: no such directory")
        super().__init__(path, root, scps=scps)
        self.stamp = stamp_of(path)
        self.wanted_models: set[str] = set()
        self.about: dict[str, Any] = self.stamp.get("about", {})
        self.settings: dict[str, dict[str, str]] = self.about.get("settings", {})

    def _labelled(self, scp: Path, entries: dict[str, Any], silent: Collection[str]) -> dict[str, Any]:
        """A step knows of no trials, so any entry without a speaker may be a model."""
        self.model_lists[:] = [lambda: self.spk2utt if self.given_scps else {*entries}, lambda: self.wanted_models]
        return entries if self.stamp else super()._labelled(scp, entries, silent)

    def _read_input(self, kind: str, files: Sequence[Path]) -> Input:
        table = super()._read_input(kind, files)
        if kind != "audio":
            table.entries = self._relocated(files[0].name, table.entries)
        return table

    @cached_property
    def vad(self) -> Input | None:
        if table := super().vad:
            table.entries = self._relocated("vad.scp", table.entries)
        return table

    def stored(self, name: str) -> dict[str, str]:
        """A further scp that a step has written here."""
        return dict(self._relocated(name, read_table(self.path / name, allow_empty=True)))

    def _relocated(self, name: str, entries: Mapping[str, Any]) -> Mapping[str, Any]:
        """The entries of a step's scp, wherever the directory has been moved to."""
        if name not in self.stamp.get("files", ()):
            return entries
        sources = {key: parse_entry(entry).source for key, entry in entries.items()}
        written_here = self.stamp["files"] if name not in self.stamp["carried"] else ()
        places = {}
        for source in set(sources.values()):
            ark = os.path.basename(source)
            places[source] = str(self.path / ark) if ark in written_here else moved(source, self.about, self.path)
        return {key: places[source] + entries[key][len(source) :] for key, source in sources.items()}

    def table_of(self, kind: str) -> Input:
        """`kind` is feats, vad or vectors."""
        table = self.vectors if kind == "vectors" else self.input("feats")
        if table and kind == "vad":
            table = self.vad
        if table is None:
            maker = "make_mfcc" if "feats" not in self.scps else "compute_vad"
            raise UserError(f"{self.path}: has no {_SCPS[kind]}; steps/{maker}.py makes a directory that has")
        return table

    @property
    def audio(self) -> Input:
        if table := self.input("audio"):
            return table
        raise UserError(f"{self.path}: has no wav.scp")

    @cached_property
    def audio_identity(self) -> str:
        """What an output records of the audio. Files that a step has written here are identified by its stamp."""
        if not self.stamp:
            return self.audio.fingerprint
        made = {f"{self.about['place']}/{name}": name for name in self.stamp["files"]}
        cuts = {u: (made.get(cut.audio, cut.audio), *cut[1:]) for u, cut in self.audio.entries.items()}
        others = files_behind({cut.audio for cut in self.audio.entries.values()} - made.keys(), self.root)
        return digest([identity(self.stamp), cuts, [signature(file) for file in others]])

    def absolute(self, entry: str) -> str:
        """An scp entry that means the same wherever it is read."""
        if is_pipe(parse_entry(entry).source):
            return entry if self.stamp else f"cd {shlex.quote(self.root)} && {entry}"
        return os.path.join(self.root, entry)

    def untouched(self, kind: str) -> bool:
        name = _SCPS[kind]
        if name not in self.stamp.get("files", ()) or not (self.path / name).exists():
            return False
        wanted = (self.stamp.get("tables", {}) | self.stamp["carried"]).get(name)
        return wanted in (None, checksum((self.path / name).read_bytes()))

    def identity(self, kind: str) -> str:
        """What an output records of the features, the decisions with their features, or the vectors that are here."""
        if not self.untouched(kind) or (kind == "vad" and not self.untouched("feats")):
            fingerprint = self.table_of(kind).fingerprint
            return digest([fingerprint, self.identity("feats")]) if kind == "vad" else fingerprint
        borrowed = self.about.get("borrowed", {})
        for name in borrowed.keys() & ({"feats", "vad"} if kind == "vad" else {kind}):
            if borrowed[name]["arks"] != self._state_of_arks(name):
                raise UserError(f"{self.path} is out of date: the arks that its {_SCPS[name]} names have changed")
        return borrowed[kind]["identity"] if kind in borrowed else identity(self.stamp)

    def _state_of_arks(self, kind: str) -> str:
        """A digest of the arks. A step's arks count by its stamp, since a copied experiment has other file times."""
        files = files_behind(self.table_of(kind).entries.values(), self.root)
        stamps = {folder: identity(read_stamp(Path(folder))) for folder in set(map(os.path.dirname, files))}
        return digest([stamps[os.path.dirname(file)] or signature(file) for file in files])

    def refer_to_arks(self, **kinds: str) -> tuple[dict[str, Any], dict[str, bytes]]:
        """For an output that points to these arks without copying them: the entry for its stamp, and its scps.

        Each keyword is feats or vad, and its value is the identity of those.
        """
        about = {kind: {"identity": kinds[kind], "arks": self._state_of_arks(kind)} for kind in kinds}
        tables = {
            _SCPS[kind]: {key: self.absolute(entry) for key, entry in self.table_of(kind).entries.items()}
            for kind in kinds
        }
        return {"borrowed": about}, {name: table_text(table) for name, table in tables.items()}

    def made_from(self, argument: str) -> InputDir:
        """The directory that the step which wrote this one was given under that name."""
        given = self.about["arguments"][argument]
        return InputDir(Path(moved(given[0] if isinstance(given, list) else given, self.about, self.path)), self.root)

    def labels(self) -> dict[str, bytes]:
        """The tables that go with the utterances into every data dir that is made from this one."""
        tables = {name: getattr(self, name) for name in ("utt2spk", "spk2gender", "utt2chan", "model2spk", "utt2uniq")}
        tables |= {"spk2utt": {speaker: " ".join(utterances) for speaker, utterances in self.spk2utt.items()}}
        tables |= {"utt2session": self.table("utt2session", str), "model2utt": self.table("model2utt", word_set)}
        return {name: table_text(table) for name, table in tables.items() if table}

    @cached_property
    def speakers(self) -> str:
        """What an output that uses the speaker labels records of them."""
        return digest([self.utt2spk, self.model2spk])
