"""Bring an experiment of format 1 to format 2. Nothing is trained or scored again, and it may be interrupted.

The outputs keep their keys. They gain what lets a step read them alone: label tables, settings, and copies of the
models that they rest on. Those follow by themselves whenever a step finds its output up to date; the rest is here.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from _earlier_stages import EarlierStages

from vcsvm.errors import UserError
from vcsvm.io.files import digest, read_json, write_json
from vcsvm.io.output import STAMP, read_stamp
from vcsvm.io.text import read_lines, read_table


def _add_file(folder: Path, name: str) -> None:
    stamp = read_stamp(folder)
    write_json(folder / STAMP, stamp | {"files": sorted({*stamp["files"], name})}, indent=1)


def _store_long_vectors(back_end: Path) -> None:
    """A back end of long vectors used to read its impostors from their own directories."""
    import numpy as np

    from vcsvm.backend.preparation import Preparation
    from vcsvm.io import npy
    from vcsvm.io.ark import read_matrix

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


def _adopt_point(folder: Path, code: Any) -> None:
    """Add the digest of the method's code. Scores that six decimals have spoilt are left to be redone."""
    stamp = read_stamp(folder)
    if stamp and "point" in stamp["options"]:
        method = stamp["options"]["point"].partition("_")[0]
        is_exact = "code" in stamp["options"] or float(stamp["options"].get("--c", 1)) >= 0.01
        if is_exact and (found := code(method)):
            stamp["options"]["code"] = found
            key = digest({name: stamp[name] for name in ("version", "options", "inputs")})
            write_json(folder / STAMP, stamp | {"key": key}, indent=1)


def adopt_points(exp: Path) -> None:
    """A new version is no edit of a method, so the scores of an earlier one count as made by this one."""
    from vcsvm.backend.methods import METHODS
    from vcsvm.code_digest import method_digest

    for folder in (*exp.glob("*/scores/*/[!.]*"), *exp.glob("*/varied/[!.]*")):
        _adopt_point(folder, lambda method: method in METHODS and method_digest(METHODS[method]))


def upgrade(exp: Path, earlier: EarlierStages) -> None:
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
    adopt_points(exp)
    for _, name, words in earlier.calls():
        with suppress(UserError):  # What is out of date is made anew by its stage.
            if words[-1].exists():
                earlier.step(name, words)[0].staleness()
