"""VoxCeleb's audio and embeddings, under the ids of its own trial lists: id10270/x6uYqmx31kE/00001.wav"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vcsvm.errors import UserError
from vcsvm.io.ark import writing_ark
from vcsvm.io.files import files_below
from vcsvm.io.pipes import is_pipe
from vcsvm.io.text import read_table
from vcsvm.io.user_arrays import read_numbers

# WeSpeaker keeps the path, Kaldi joins its parts with "-", and SpeechBrain with "--" or "/". A video id has
# 11 characters, any of which may be a dash.
_NAME = re.compile(r"(id[0-9]{5})(/|--|-)(.{11})\2([0-9]{5})(\.[a-z0-9]+|_[0-9.]+_[0-9.]+(\.npy)?)?$")


def utterance_id(name: str) -> str | None:
    match = _NAME.search(name)
    return match and f"{match[1]}/{match[3]}/{match[4]}.wav"


def find_audio(roots: Sequence[Path]) -> dict[str, str]:
    """wav.scp entries. VoxCeleb2's AAC files are taken unless a converted copy is there too."""
    entries = {}
    for root in roots:
        for path in files_below(root.absolute(), (".wav", ".flac", ".m4a")):
            utterance = utterance_id(str(path))
            if utterance is None:
                continue
            if path.suffix.lower() != ".m4a" or utterance not in entries:
                entries[utterance] = str(path)
    return entries


def find_embeddings(sources: Sequence[Path]) -> dict[str, str]:
    """For each utterance, an scp entry with an absolute path, or the path of a .npy file."""
    entries: dict[str, str] = {}
    for source in sources:
        if source.is_dir():
            named = {str(path): str(path) for path in files_below(source.absolute(), (".npy",))}
        else:
            named = {
                key: value if is_pipe(value) else os.path.abspath(value) for key, value in read_table(source).items()
            }
        # Kaldi's augmented copies, such as id10001-1zcIwhmdeo4-00001-reverb, are passed over.
        embeddings = [(utterance, entry) for name, entry in named.items() if (utterance := utterance_id(name))]
        if not embeddings:
            raise UserError(f"{source}: holds no embedding with a VoxCeleb name, such as id10270/x6uYqmx31kE/00001.wav")
        for utterance, entry in embeddings:
            if entries.setdefault(utterance, entry) != entry:
                raise UserError(f"{source}: {utterance} has two embeddings: {entry} and {entries[utterance]}; keep one")
    return entries


def convert_npy(entries: dict[str, str], ark_path: Path, final_folder: Path) -> dict[str, str]:
    """The same entries, with the .npy files among them copied into one ark."""
    files = {utterance: path for utterance, path in entries.items() if path.endswith(".npy")}
    if not files:
        return entries
    with writing_ark(ark_path) as ark:
        for utterance, path in files.items():
            values = np.squeeze(read_numbers(Path(path)))
            if values.ndim != 1:
                raise UserError(f"{path}: has the shape {values.shape}, but one embedding is needed")
            ark.write(utterance, values)
    return entries | {utterance: f"{final_folder}/{entry}" for utterance, entry in ark.entries.items()}
