"""Where a set's trials, models and data are. Every run.sh reads this module, so it loads no numerical library."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from vcsvm.data.datadir import DataDir
from vcsvm.io.text import read_table, word_set


def trials_in(folder: Path) -> Path:
    """Where a directory's own trial list is, or would be."""
    plain, zipped = folder / "trials", folder / "trials.gz"
    return zipped if zipped.exists() and not plain.exists() else plain


@dataclass
class TrialSource:
    name: str
    data: DataDir
    trials_file: Path
    enroll_dir: DataDir | None = None
    model2utt_file: Path | None = None
    condition_names: Sequence[str] = ()
    note: str = ""
    columns: Sequence[str] = ()
    as_is: bool = False
    needs_both_classes: bool = True  # If it has labels.
    columns_option: str = ""  # For messages: the option that names the columns, if it is not in sets.conf.

    @classmethod
    def in_directory(cls, data: DataDir, **given: Any) -> Self:
        """Build the set from the files with default names in a directory. The fields in `given` override those."""
        enroll, models = data.path.with_name(data.path.name + "_enroll"), data.path / "model2utt"
        usual: dict[str, Any] = {"trials_file": trials_in(data.path)}
        usual["enroll_dir"] = DataDir(enroll, data.root) if os.path.lexists(enroll) else None
        usual["model2utt_file"] = models if os.path.lexists(models) else None
        return cls(data.name, data, **usual | {name: value for name, value in given.items() if value is not None})

    @cached_property
    def _model2utt(self) -> dict[str, list[str]]:
        table = read_table(self.model2utt_file, word_set) if self.model2utt_file else {}
        return {model: utterances.split() for model, utterances in table.items()}

    @cached_property
    def enrol_data(self) -> DataDir:
        """Where the enrolment utterances are."""
        if self.enroll_dir is None:
            return self.data
        listed = {utt for utts in self._model2utt.values() for utt in utts}
        known = self.enroll_dir.utt2spk
        return self.data if listed and known and listed.isdisjoint(known) else self.enroll_dir
