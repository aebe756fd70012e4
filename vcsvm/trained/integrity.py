"""Whether a system's files are still those that were exported."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from vcsvm.errors import UserError, first_few
from vcsvm.io.files import digest
from vcsvm.jobs.machine import cores

CURE = "copy the system again, or export it again"


def _checksum(file: Path) -> int:
    total = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 19):
            total = zlib.crc32(block, total)
    return total


def checksums(files: Iterable[Path]) -> list[int]:
    """The CRC-32 of each file."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(_checksum, files))


def identity_of(parts: Sequence[dict[str, Any]], sums: Sequence[int], profile_source: dict[str, Any] | None) -> str:
    """A digest of all that an enrolled speaker depends on. So a store also fits a new export of the same row."""
    named: list[Any] = [[spec | {"weight": 0, "shift": 0} for spec in parts], sums]
    if profile_source:
        named.append(profile_source)
    return digest(named)


def sealed(index: Mapping[str, Any]) -> dict[str, Any]:
    """The contents of system.json, with a digest of themselves."""
    contents = {key: value for key, value in index.items() if key != "digest"}
    return contents | {"digest": digest(contents)}


def check_whole(index_file: Path, index: Mapping[str, Any]) -> None:
    """Refuse a system of which anything is missing or has changed."""
    folder = index_file.parent
    if index["vcsvm_format"] > 1 and index.get("digest") != sealed(index)["digest"]:
        raise UserError(f"{index_file} is damaged, or has been edited; {CURE}")
    sizes = {folder / name: size for name, size in index["files"].items()}
    if lost := [file for file, size in sizes.items() if not file.is_file() or file.stat().st_size != size]:
        raise UserError(f"{first_few(lost)}: is missing or has been cut; {CURE}")
    sums = checksums(sizes)
    if index["vcsvm_format"] == 1:  # It has the checksums only as a part of its identity.
        if identity_of(index["parts"], sums, None) != index["identity"]:
            raise UserError(f"{folder}: one of its files is damaged; {CURE}")
        return
    expected = [index["checksums"][name] for name in index["files"]]
    if damaged := [file for file, actual, recorded in zip(sizes, sums, expected, strict=True) if actual != recorded]:
        raise UserError(f"{first_few(damaged)}: is damaged; {CURE}")
