#!/usr/bin/env python3
"""Sort and clean the tables of a data directory in place, keeping the utterances that all of them have.

The old tables go to DATA/.backup/N. The trial list is never changed.
"""

import argparse
import shutil
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.data.tables import keyed_by, read_tables, restricted, utterances
from vcsvm.data.writing import write_data_dir
from vcsvm.errors import UserError, first_few, near_miss, run_program
from vcsvm.io.files import new_directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    tables = read_tables(data, forgiving=True)
    whole, partial = utterances(tables)
    for name in tables:
        if keyed_by(name) != "utterance" and "segments" in tables:
            continue
        lost = [utterance for utterance in partial if utterance not in tables[name]]
        if name.endswith((".scp", "segments")) and (cause := near_miss(lost, tables[name].keys() & partial)):
            raise UserError(f"{data}: nothing was changed, since between {name} and the other tables {cause}")
    if not whole:
        sizes = ", ".join(f"{name} has {len(table)}" for name, table in tables.items())
        raise UserError(f"{data}: no utterance is in all of its tables ({sizes}), so nothing was changed")
    number = 1
    while (data / ".backup" / str(number)).exists():
        number += 1
    backup = data / ".backup" / str(number)
    with new_directory(backup) as folder:
        for name in {*tables, "spk2utt"}:
            if (data / name).exists():
                shutil.copy2(data / name, folder)
    fixed = restricted(tables, whole)
    write_data_dir(data, fixed)
    for name in tables.keys() - fixed.keys():
        (data / name).unlink()
    removed = f", removed {len(partial)} ({first_few(partial)})" if partial else ""
    print(f"{data}: kept {len(whole)} utterances{removed}; the old tables are in {backup}")


if __name__ == "__main__":
    run_program(main)
