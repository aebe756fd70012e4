#!/usr/bin/env python3
"""Make a data directory from a tree of audio files, laid out as SPEAKER/SESSION/FILE.

A file directly in a speaker's folder is a session of its own.
"""

import argparse
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.data.audio_tree import tables_of_tree
from vcsvm.data.writing import write_data_dir
from vcsvm.errors import run_program
from vcsvm.io.files import new_directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, metavar="TREE")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args()
    tables = tables_of_tree(options.tree)
    with new_directory(options.output) as folder:
        write_data_dir(folder, tables)
    speakers = len(set(tables["utt2spk"].values()))
    sessions = len(set(tables["utt2session"].values()))
    print(f"{options.output}: {len(tables['wav.scp'])} utterances, {speakers} speakers, {sessions} sessions")


if __name__ == "__main__":
    run_program(main)
