"""Resumable downloads of corpus archives."""

import hashlib
import http.client
import shutil
import tarfile
import urllib.error
import urllib.request
from pathlib import Path

from vcsvm.errors import UserError
from vcsvm.progress import Progress

_ATTEMPTS = 3
_TIMEOUT = 60


def _continue(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=_TIMEOUT)
    except urllib.error.HTTPError as error:
        if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # Nothing is left to get.
            return
        raise
    if response.status != http.HTTPStatus.PARTIAL_CONTENT:  # The server sends the whole file.
        have = 0
    total = have + int(response.headers.get("Content-Length", 0))
    with response, partial.open("ab" if have else "wb") as stream, Progress(f"download {url}", total) as progress:
        while block := response.read1(1 << 20):
            have += stream.write(block)
            progress.update(have)
        if have < total:
            raise ConnectionError(f"the connection ended after {have} of {total} bytes")


def download(url: str, path: Path, md5: str | None = None) -> None:
    """Get `url` into `path`, going on from what an earlier attempt left in path.part."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".part")
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            _continue(url, partial)
            break
        except (OSError, ValueError, http.client.HTTPException) as error:
            if attempt == _ATTEMPTS:
                raise UserError(f"cannot download {url}: {error}. Run again to resume, or give --corpus") from error
    with partial.open("rb") as stream:
        actual_md5 = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if md5 and actual_md5 != md5:
        partial.unlink()
        raise UserError(f"{url} arrived damaged: its MD5 is {actual_md5}, not {md5}. Run again to download it anew")
    partial.rename(path)


def unpack(archive: Path, folder: Path) -> None:
    """Unpack into `folder`, which is made anew. Nothing can land outside it."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with Progress(f"unpack {archive.name}", 1), tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise UserError(f"cannot unpack {archive}: {error}. Remove it, and run again") from error
