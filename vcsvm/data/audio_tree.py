"""The tables of a tree of audio files, laid out as SPEAKER/SESSION/FILE."""

import os
import re
from collections import Counter
from pathlib import Path

from vcsvm.errors import UserError
from vcsvm.io.files import files_below

_USUAL = (
    ".wav",
    ".flac",
    ".ogg",
    ".oga",
    ".opus",
    ".mp3",
    ".sph",
    ".nist",
    ".aiff",
    ".aif",
    ".au",
    ".caf",
    ".w64",
)
_OF_PHONES = (".m4a", ".aac", ".mp4", ".mov", ".3gp", ".3ga", ".webm", ".weba", ".mka", ".amr", ".awb", ".wma")
AUDIO_SUFFIXES = _USUAL + _OF_PHONES


def tables_of_tree(folder: Path) -> dict[str, dict[str, str]]:
    """Return wav.scp, utt2spk and utt2session. A file directly in a speaker's folder is a session of its own."""
    tree = Path(os.path.abspath(folder))
    audio: dict[str, str] = {}
    speakers, sessions = {}, {}
    others = Counter[str]()
    for path in files_below(tree, ("",)):
        if path.suffix.lower() not in AUDIO_SUFFIXES:
            others[path.suffix or "without a suffix"] += 1
            continue
        parts = [re.sub(r"\s", "_", part) for part in path.relative_to(tree).with_suffix("").parts]
        if len(parts) < 2 or len(str(path).splitlines()) > 1:
            raise UserError(f"{path} is not in a speaker's folder, or has a line break in its name; move it")
        utterance = "-".join(parts)
        if audio.setdefault(utterance, str(path)) != str(path):
            raise UserError(f"{path} and {audio[utterance]} would both be called {utterance}; rename one")
        speakers[utterance], sessions[utterance] = parts[0], "-".join(parts[:2])
    if others:
        print("passed over, as no audio: " + ", ".join(f"{count} {suffix}" for suffix, count in others.most_common()))
    if not audio:
        raise UserError(f"{folder} holds no files that end in {', '.join(AUDIO_SUFFIXES)}")
    return {"wav.scp": audio, "utt2spk": speakers, "utt2session": sessions}
