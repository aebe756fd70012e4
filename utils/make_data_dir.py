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
    counts = len(tables["wav.scp"]), *(len(set(tables[name].values())) for name in ("utt2spk", "utt2session"))
    print("{}: {} utterances, {} speakers, {} sessions".format(options.output, *counts))


if __name__ == "__main__":
    run_program(main)
