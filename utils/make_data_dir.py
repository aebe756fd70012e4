#!/usr/bin/env python3
"""Make a data directory from a tree of audio files, laid out as SPEAKER/SESSION/FILE.

A file directly in a speaker's folder is a session of its own. AAC and the like are read through ffmpeg.
"""

import argparse
import os
import re
from collections import Counter
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.data.writing import write_data_dir
from vcsvm.errors import UserError, run_program
from vcsvm.io.files import files_below, new_directory
from vcsvm.io.pipes import THROUGH_FFMPEG, through_ffmpeg

DECODED = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".aiff", ".aif", ".au", ".caf", ".w64")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, metavar="TREE")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args()
    tree, audio, speakers, sessions = Path(os.path.abspath(options.tree)), dict[str, str](), {}, {}
    others = Counter[str]()
    for path in files_below(tree, ("",)):
        if path.suffix.lower() not in DECODED + THROUGH_FFMPEG:
            others[path.suffix or "without a suffix"] += 1
            continue
        parts = [re.sub(r"\s", "_", part) for part in path.relative_to(tree).with_suffix("").parts]
        if len(parts) < 2 or len(str(path).splitlines()) > 1:
            raise UserError(f"{path} is not in a speaker's folder, or has a line break in its name; move it")
        utterance = "-".join(parts)
        entry = str(path) if path.suffix.lower() in DECODED else through_ffmpeg(path)
        if audio.setdefault(utterance, entry) != entry:
            raise UserError(f"{path} and {audio[utterance]} would both be called {utterance}; rename one")
        speakers[utterance], sessions[utterance] = parts[0], "-".join(parts[:2])
    if others:
        print("passed over, as no audio: " + ", ".join(f"{count} {suffix}" for suffix, count in others.most_common()))
    if not audio:
        raise UserError(f"{options.tree} holds no files that end in {', '.join(DECODED + THROUGH_FFMPEG)}")
    with new_directory(options.output) as folder:
        write_data_dir(folder, {"wav.scp": audio, "utt2spk": speakers, "utt2session": sessions})
    counts = len(audio), len(set(speakers.values())), len(set(sessions.values()))
    print("{}: {} utterances, {} speakers, {} sessions".format(options.output, *counts))


if __name__ == "__main__":
    run_program(main)
