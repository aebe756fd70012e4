"""Write the tables of a data directory, sorted as Kaldi requires."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from vcsvm.arrays import Array
from vcsvm.io.files import write_lines
from vcsvm.io.text import write_table
from vcsvm.io.trials import Trials


def spk2utt_of(utt2spk: Mapping[str, str]) -> dict[str, str]:
    by_speaker = defaultdict(list)
    for utterance, speaker in sorted(utt2spk.items()):
        by_speaker[speaker].append(utterance)
    return {speaker: " ".join(utterances) for speaker, utterances in by_speaker.items()}


def write_data_dir(path: Path, tables: Mapping[str, Mapping[str, str]]) -> None:
    """Write each table that is not empty under its name, and derive spk2utt."""
    path.mkdir(parents=True, exist_ok=True)
    for name, table in {**tables, "spk2utt": spk2utt_of(tables.get("utt2spk", {}))}.items():
        if table:
            write_table(path / name, table)


def write_trials(path: Path, trials: Iterable[tuple[str, str, bool, *tuple[str, ...]]]) -> None:
    """Each trial is a model, a test, whether it is a target trial, and any condition columns."""
    lines = (
        " ".join([model, test, "target" if target else "nontarget", *more]) for model, test, target, *more in trials
    )
    write_lines(path, lines)


def write_some_trials(path: Path, trials: Trials, keep: Array) -> None:
    """The trials in the mask `keep`. Each condition becomes a Y/N column, which a header names."""
    header = []
    if trials.conditions:
        columns = ["model", "test", "label"] if trials.labelled else ["model", "test"]
        header.append("\t".join([*columns, *trials.conditions]))
    separator = "\t" if header else " "
    masks = list(trials.conditions.values())

    def line(n: int) -> str:
        fields = [trials.models[trials.model[n]], trials.tests[trials.test[n]]]
        if trials.labelled:
            fields.append("target" if trials.target[n] else "nontarget")
        for mask in masks:
            fields.append("Y" if mask[n] else "N")
        return separator.join(fields)

    write_lines(path, [*header, *map(line, keep.nonzero()[0].tolist())])
