#!/usr/bin/env python3
"""Make a data directory from saved embeddings. Pickles are never loaded. SOURCE is one of:

a .npy matrix   with a row for each line of --ids
a .npz file     with a vector under each id, or with one matrix beside arrays of ids and of speakers
a text file     with a row for each vector, such as CSV. An id and a speaker may stand beside the numbers
a folder        of .npy, .npz or text files. A file's path is its id, and the first folder in that its speaker

Where an id has an array of several crops, they are averaged.
"""

import argparse
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import _environment  # noqa: F401
import numpy as np

from vcsvm.arrays import Array
from vcsvm.data.datadir import require_all
from vcsvm.data.writing import write_data_dir
from vcsvm.errors import UserError, first_few, run_program
from vcsvm.io.ark import writing_ark
from vcsvm.io.files import files_below, new_directory
from vcsvm.io.text import one_word, read_table
from vcsvm.io.user_arrays import is_from_numpy, numbers, read_numbers, reading
from vcsvm.io.vector_table import ID_HEADING, SPEAKER_HEADING, read_vector_table, text_rows

Embeddings = tuple[list[str], Iterable[Array], list[str]]  # Ids, vectors, and speakers if they are known.
_NAMES = {"speakers": SPEAKER_HEADING, "ids": ID_HEADING}


def _words(values: Iterable[object]) -> list[str]:
    """Kaldi's tables allow no blank inside an id."""
    texts = (value.decode() if isinstance(value, bytes) else str(value) for value in values)
    return [re.sub(r"\s", "_", text.strip()) for text in texts]


def _refuse_ids(source: Path, ids: Path | None) -> None:
    if ids:
        raise UserError(f"{source} has ids of its own, so leave out --ids; --utt2spk gives them speakers")


def from_folder(folder: Path) -> Embeddings:
    paths = list(files_below(folder, (".npy",))) or list(files_below(folder, (".npz", ".txt", ".csv", ".pt")))
    parts = [path.relative_to(folder).with_suffix("").parts for path in paths]
    speakers = [names[0] for names in parts] if all(len(names) > 1 for names in parts) else []
    return _words(map("/".join, parts)), map(read_numbers, paths), _words(speakers)


def _id_rows(ids: Path) -> list[list[str]]:
    if not is_from_numpy(ids):
        return [_words(row) for row in text_rows(ids)]
    with reading(ids) as saved:
        if not isinstance(saved, np.ndarray) or saved.dtype.kind not in "USiu" or saved.ndim not in (1, 2):
            raise UserError(f"{ids}: must be one array of text or of whole numbers, with an id for each row")
        return [_words(row) for row in saved.reshape(len(saved), -1).tolist()]


def from_text(source: Path, ids: Path | None) -> Embeddings:
    keys, matrix, speakers = read_vector_table(source)
    if not keys:
        return from_matrix(source, matrix, ids)
    _refuse_ids(source, ids)
    return _words(keys), matrix, _words(speakers)


def from_matrix(source: Path, matrix: Array, ids: Path | None) -> Embeddings:
    if not ids:
        raise UserError(f"{source}: has no ids; list one for each row in --ids FILE")
    lines = _id_rows(ids)
    if {len(words) for words in lines} not in ({1}, {2}):
        raise UserError(f"{ids}: each line must be an id, or each an id and its speaker")
    if matrix.ndim < 2 or len(matrix) != len(lines):
        hint = ""
        if matrix.shape[-1:] == (len(lines),):
            hint = "; transpose it, to a row for each"
        elif len(np.atleast_2d(matrix)) + 1 == len(lines):
            hint = "; remove any header"
        raise UserError(f"{source}: has the shape {matrix.shape}, but {ids} lists {len(lines)} ids{hint}")
    return [words[0] for words in lines], matrix, [words[1] for words in lines if words[1:]]


def _roles(source: Path, arrays: Mapping[str, Array], has_ids: bool) -> list[str]:
    """The names of the matrix, the ids and the speakers; empty for one that is not there."""
    matrices = [name for name, values in arrays.items() if values.squeeze().ndim > 1]
    lists = [name for name, values in arrays.items() if values.ndim == 1 and values.dtype.kind in "USiu"]
    by_role = {role: [name for name in lists if re.fullmatch(form, name.lower())] for role, form in _NAMES.items()}
    if len(matrices) != 1 or any(len(names) > 1 for names in by_role.values()) or not (by_role["ids"] or has_ids):
        shapes = first_few(f"{name} {values.shape}" for name, values in arrays.items())
        raise UserError(
            f"{source}: holds {shapes}; say which is which with --arrays VECTORS,IDS,SPEAKERS, or give --ids"
        )
    return [matrices[0], "".join(by_role["ids"]), "".join(by_role["speakers"])]


def _is_by_id(arrays: Mapping[str, Array], has_utt2spk: bool) -> bool:
    """Whether each array is one utterance's vector, or its crops. A few matrices may well be train and test."""
    shapes = [values.squeeze().shape for values in arrays.values()]
    are_crops = (len(shapes) > 4 or (len(shapes) > 1 and has_utt2spk)) and len({shape[-1:] for shape in shapes}) == 1
    are_floats = all(values.dtype.kind == "f" for values in arrays.values())
    return are_floats and (are_crops or all(len(shape) == 1 for shape in shapes))


def from_bundle(source: Path, arrays: Mapping[str, Array], names: list[str], ids: Path | None) -> Embeddings:
    names = [*names, "", ""][:3] if names else _roles(source, arrays, bool(ids))
    matrix = arrays[names[0]]
    keys = _words(arrays[names[1]].ravel().tolist()) if names[1] else []
    speakers = _words(arrays[names[2]].ravel().tolist()) if names[2] else []
    if keys:
        _refuse_ids(source, ids)
    else:
        keys, _, listed = from_matrix(source, matrix, ids)
        speakers = listed or speakers
    if {len(keys), len(speakers) or len(keys)} != {len(np.atleast_1d(matrix))}:
        raise UserError(
            f"{source}: {names[0]} has the shape {matrix.shape}, beside {len(keys)} ids and {len(speakers)} speakers"
        )
    return keys, matrix, speakers


def read(options: argparse.Namespace) -> Embeddings:
    if options.source.is_dir():
        _refuse_ids(options.source, options.ids)
        return from_folder(options.source)
    if not is_from_numpy(options.source):
        return from_text(options.source, options.ids)
    with reading(options.source) as saved:
        if isinstance(saved, np.ndarray):
            return from_matrix(options.source, saved, options.ids)
        names = options.arrays.split(",") if options.arrays else []
        if lost := [name for name in (*names[:1], *filter(None, names)) if name not in saved]:
            raise UserError(f"{options.source}: has no array '{lost[0]}', but {first_few(saved)}")
        arrays = {name: saved[name] for name in names or saved if name}
        if names or not _is_by_id(arrays, bool(options.utt2spk)):
            return from_bundle(options.source, arrays, names, options.ids)
        _refuse_ids(options.source, options.ids)
        return _words(arrays), arrays.values(), []


def checked(ids: list[str], vectors: Iterable[Array]) -> Iterator[tuple[str, Array]]:
    size, averaged = 0, 0
    for name, given in zip(ids, vectors, strict=True):
        vector = numbers(given, name)
        crops = np.atleast_2d(vector.squeeze())
        size = size or crops.shape[-1]
        if crops.ndim != 2 or crops.shape[1] != size or not crops.size:
            wanted = f"the others have {size} dimensions" if name != ids[0] else "one embedding is needed"
            raise UserError(f"{name}: has the shape {vector.shape}, but {wanted}")
        if len(crops) > size:
            raise UserError(f"{name}: has the shape {vector.shape}; if those are crops, transpose it to a row for each")
        if len(crops) > 1:
            averaged += 1
        yield name, crops.mean(axis=0)
    if averaged:
        print(f"{averaged} ids have several rows, which are taken for crops and averaged")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ids", type=Path, metavar="FILE", help="a line for each row: `id`, or `id speaker`")
    parser.add_argument("--utt2spk", type=Path, metavar="FILE", help="`id speaker`, in any order")
    parser.add_argument("--arrays", metavar="LIST", help="the names in a .npz of the vectors, the ids and the speakers")
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args()
    ids, vectors, speakers = read(options)
    if not ids or not all(ids + speakers):
        raise UserError(f"{options.source}: " + ("has an empty id or speaker" if ids else "holds no embeddings"))
    if twice := [name for name, count in Counter(ids).items() if count > 1]:
        raise UserError(
            f"{len(twice)} ids stand for several vectors: {first_few(twice)}; are they the speakers? If the rows are "
            "crops, save each id's as one array of a .npz"
        )
    utt2spk = dict(zip(ids, speakers, strict=False))
    if options.utt2spk:
        table = read_table(options.utt2spk, one_word)
        require_all(ids, table, options.utt2spk, "embeddings have no speaker", "add them")
        utt2spk = {name: table[name] for name in ids}
    with new_directory(options.output) as folder:
        with writing_ark(folder / "vector.ark") as ark:
            for name, vector in checked(ids, vectors):
                ark.write(name, vector)
        scp = {name: os.path.join(os.path.abspath(options.output), entry) for name, entry in ark.entries.items()}
        write_data_dir(folder, {"vector.scp": scp, "utt2spk": utt2spk})
    labels = f"{len(set(utt2spk.values()))} speakers" if utt2spk else "no speakers; --utt2spk would give them"
    print(f"{options.output}: {len(ids)} vectors of {len(vector)} dimensions, {labels}")


if __name__ == "__main__":
    run_program(main)
