"""Columns as ESPnet, bob and spreadsheets write them, turned into a model, a test, a label and a score."""

from collections.abc import Sequence

import numpy as np

from vcsvm.io.columns import Column

_BOB_SUBJECTS = "bio_ref_subject_id", "probe_subject_id"
_BOB_IDS = {
    "model": ("bio_ref_template_id", "bio_ref_reference_id", "bio_ref_subject_id"),
    "test": ("probe_template_id", "probe_reference_id", "probe_key"),
}


def _pair_column(columns: list[Column]) -> int | None:
    """The one column of ids, if each of them is `model*test`."""
    ids = [n for n, column in enumerate(columns) if not column.is_numeric and not column.is_label]
    if not ids or ids[0] + 1 in ids or columns[ids[0]].first(1)[0].count("*") != 1:
        return None
    return ids[0] if all(name.count("*") == 1 for name in columns[ids[0]].coded[0]) else None


def _halves(pairs: Column) -> list[Column]:
    names, codes = pairs.coded
    models, tests = zip(*(name.split("*") for name in names), strict=True)
    return [Column.of_codes("model", models, codes), Column.of_codes("test", tests, codes)]


def _from_bob(columns: list[Column]) -> list[Column]:
    """bob's CSV has no labels, but the person of each side."""
    headed = {column.heading: column for column in columns}
    if not all(heading in headed for heading in _BOB_SUBJECTS):
        return columns
    people = []  # The claimed and the real person of each trial.
    for heading in _BOB_SUBJECTS:
        names, codes = headed[heading].coded
        people.append(np.array(names)[codes])
    converted = [Column.of_codes("label", ["nontarget", "target"], (people[0] == people[1]).astype(np.int32))]
    for role, headings in _BOB_IDS.items():
        for heading in headings:
            if heading in headed:
                converted.append(Column.of_codes(role, *headed[heading].coded))
                break
    return converted + [column for column in columns if not column.heading.endswith(("_id", "_key"))]


def in_our_columns(columns: list[Column], names: Sequence[str], drops_empty: bool) -> tuple[list[Column], list[str]]:
    """The columns and the user's names for them. Names may be for those of the file, or for those returned here."""
    names = list(names)
    are_named = len(names) == len(columns)
    if not are_named:
        columns = _from_bob([column for column in columns if not (drops_empty and column.is_empty)] or columns)
    pair = _pair_column(columns)
    if pair is not None and not (are_named and "test" in names):
        columns = [*columns[:pair], *_halves(columns[pair]), *columns[pair + 1 :]]
        if are_named:
            names[pair : pair + 1] = "model", "test"
    return columns, names
