"""What any output says of how it was made, be it in its stamp or, for a score dir, in its set.json."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vcsvm.dirs.data import moved
from vcsvm.io.files import digest, write_json
from vcsvm.io.output import STAMP, identity, read_stamp, read_versioned

INDEX = "set.json"


def record_of(folder: Path) -> dict[str, Any]:
    """Its `step`, `arguments`, `sources`, `code` and more. Empty if no step has made it."""
    if not folder.is_dir():
        return {}
    if stamp := read_stamp(folder):
        record = stamp.get("about", {}) | {"code": stamp.get("code", {})}
    else:
        record = {"code": {}} | read_versioned(folder / INDEX)
    return record if "arguments" in record else {}


def identity_of(folder: Path) -> str:
    """It changes when the output is made anew. Empty if no step has made it."""
    if not folder.is_dir():
        return ""
    if stamp := read_stamp(folder):
        return identity(stamp)
    index = read_versioned(folder / INDEX)
    return digest([about["identity"] for _, about in index["points"]]) if index else ""


def paths_among(arguments: Mapping[str, Any]) -> list[Path]:
    """The files and the directories that a step's arguments name."""
    paths = []
    for name, value in arguments.items():
        for word in value if isinstance(value, list) else [value]:
            if isinstance(word, str) and os.path.isabs(word) and not name.endswith("root"):
                paths.append(Path(word))
    return list(dict.fromkeys(paths))


def identities(out: Path, sources: Iterable[Path]) -> dict[str, str]:
    """For the record of `out`. The paths start there, so that they hold when an experiment is moved."""
    by_path = {os.path.relpath(source, out): identity_of(source) for source in sources}
    return {path: identity for path, identity in by_path.items() if identity}


def sources_of(folder: Path, record: Mapping[str, Any]) -> dict[Path, str]:
    """The outputs that it was made from, each with the identity that it had then. Format 2 recorded no identities."""
    if "sources" in record:
        return {Path(os.path.normpath(folder / path)): identity for path, identity in record["sources"].items()}
    return {Path(moved(str(path), record, folder)): "" for path in paths_among(record["arguments"])}


def set_origin(folder: Path, origin: Mapping[str, Any]) -> None:
    if stamp := read_stamp(folder):
        made = (folder / STAMP).stat().st_mtime_ns
        write_json(folder / STAMP, stamp | {"about": stamp["about"] | {"origin": origin}}, indent=1)
        os.utime(folder / STAMP, ns=(made, made))
    else:
        write_json(folder / INDEX, read_versioned(folder / INDEX) | {"origin": origin})
