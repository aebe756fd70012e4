"""Bring an experiment of an earlier format to the present one. Nothing is trained or scored, and it may be interrupted.

The outputs keep their keys. They gain what lets a step read them alone, and their origin in run.sh. Each step adds that
to its own output when run.sh passes through its stage. The rest is here.
"""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from vcsvm.backend.preparation import Preparation
from vcsvm.dirs.records import INDEX, record_of, set_origin
from vcsvm.experiment import KEPT_IN_FORMAT_2
from vcsvm.io import npy
from vcsvm.io.ark import read_matrix
from vcsvm.io.files import read_json, write_json
from vcsvm.io.output import STAMP, read_stamp
from vcsvm.io.reuse import Finished, copy_shared_files
from vcsvm.io.text import read_lines, read_table
from vcsvm.origin import UNKNOWN
from vcsvm.script import Script

UPGRADING = ".upgrading"  # It is there until a run has passed through all stages.


def _add_file(folder: Path, name: str) -> None:
    stamp = read_stamp(folder)
    write_json(folder / STAMP, stamp | {"files": sorted({*stamp["files"], name})}, indent=1)


def _store_long_vectors(back_end: Path) -> None:
    """A back end of long vectors used to read its impostors from their own directories."""
    stamp, info = read_stamp(back_end), read_json(back_end / "info.json")
    by_key = {read_stamp(folder).get("key"): folder for folder in back_end.parent.glob("vectors/[!.]*")}
    utterances = [line for _, line in read_lines(back_end / "utterances")]
    vectors = np.empty((len(utterances), info["dimension"]), np.float32)
    for role, rows in info["rows"].items():
        if not (folder := by_key.get(stamp["inputs"][f"{role} vectors"])):  # It was out of date already.
            return write_json(back_end / STAMP, stamp | {"key": ""}, indent=1)
        entries = read_table(folder / "vector.scp", lambda entry: entry.rpartition("/")[2])
        read_matrix(entries, utterances[slice(*rows)], folder, vectors[slice(*rows)])
    npy.save(back_end, vectors=Preparation(npy.load(back_end, "mean"), info["scale"]).apply_in_place(vectors))
    return _add_file(back_end, "vectors.npy")


def _drop_spoilt_points(exp: Path) -> None:
    """Format 1 kept six decimals, which is too few for the scores of a small C. Those are left to be redone."""
    for folder in exp.glob("*/scores/*/[!.]*"):
        stamp = read_stamp(folder)
        if stamp and "point" in stamp["options"] and float(stamp["options"].get("--c", 1)) < 0.01:
            write_json(folder / STAMP, stamp | {"key": ""}, indent=1)


def _from_format_1(exp: Path) -> None:
    for back_end in exp.glob("*/subspaces"):
        if (stamp := read_stamp(back_end)) and "vectors.npy" not in stamp["files"]:
            _store_long_vectors(back_end)
    for folder in exp.glob("*/vectors/[!.]*"):  # Factors shared the list of the supervectors.
        stamp, source = read_stamp(folder), exp / "gsv/vectors" / folder.name / "silent"
        if "extractor" in stamp.get("inputs", ()) and "silent" not in stamp["files"] and source.exists():
            (folder / "silent").write_bytes(source.read_bytes())
            _add_file(folder, "silent")
    for products in exp.glob("*/products/[!.]*"):
        if (
            read_stamp(products)
            and not (place := products.parents[1] / "scores" / products.name / ".products").exists()
        ):
            place.parent.mkdir(parents=True, exist_ok=True)
            products.rename(place)
            with suppress(OSError):
                products.parent.rmdir()
    _drop_spoilt_points(exp)


def _from_format_2(exp: Path, script: Script) -> None:
    """An output counts as run.sh's once its step has found it fit. One with options of the user's own stays theirs."""
    copy_shared_files(exp)
    shutil.rmtree(exp / KEPT_IN_FORMAT_2, ignore_errors=True)
    for folder in (*Finished([exp]).stamps, *(index.parent for index in exp.rglob(INDEX))):
        record = record_of(folder)
        if record and not record["given"] and not record.get("origin") and folder != exp / "report":
            set_origin(folder, {"stage": script.first_stage_with(record["step"]), "edit": UNKNOWN})


def upgrade(exp: Path, old_format: int, script: Script) -> None:
    (exp / UPGRADING).touch()
    if old_format == 1:
        _from_format_1(exp)
    else:
        _from_format_2(exp, script)
