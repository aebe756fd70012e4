"""Write the tables of a data directory, sorted as Kaldi requires."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from vcsvm.io.files import write_lines
from vcsvm.io.text import write_table


def write_data_dir(path: Path, tables: Mapping[str, Mapping[str, str]]) -> None:
    """Write each table that is not empty under its name, and derive spk2utt."""
    path.mkdir(parents=True, exist_ok=True)
    by_speaker = defaultdict(list)
    for utterance, speaker in sorted(tables.get("utt2spk", {}).items()):
        by_speaker[speaker].append(utterance)
    for name, table in {**tables, "spk2utt": {s: " ".join(utts) for s, utts in by_speaker.items()}}.items():
        if table:
            write_table(path / name, table)


def write_trials(path: Path, trials: Iterable[tuple[str, str, bool, *tuple[str, ...]]]) -> None:
    """Each trial is a model, a test, whether it is a target trial, and any condition columns."""
    lines = (" ".join([model, test, "target" if target else "nontarget", *more]) for model, test, target, *more in trials)
    write_lines(path, lines)
