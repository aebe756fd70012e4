#!/usr/bin/env python3
"""Join data directories. An id that means different things in two of them is an error."""

import argparse
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.data.tables import combined, read_tables, utterances
from vcsvm.data.trial_source import trials_in
from vcsvm.data.writing import write_data_dir
from vcsvm.errors import run_program
from vcsvm.io.files import new_directory, write_lines
from vcsvm.io.text import read_lines
from vcsvm.io.trials import read_trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    parser.add_argument("output", type=Path, metavar="OUTPUT", help="comes last, unlike in Kaldi's combine_data.sh")
    options = parser.parse_args()
    tables, left_out = combined([read_tables(path) for path in options.data])
    with new_directory(options.output) as folder:
        write_data_dir(folder, tables)
        if lists := [path for path in map(trials_in, options.data) if path.exists()]:
            write_lines(folder / "trials", dict.fromkeys(line for path in lists for _, line in read_lines(path)))
            read_trials(folder / "trials", need_labels=False)  # The lists must agree in their columns and labels.
    if left_out:
        print(f"left out, since not all the directories have them: {', '.join(left_out)}")
    print(f"{options.output}: {len(utterances(tables)[0])} utterances")


if __name__ == "__main__":
    run_program(main)
