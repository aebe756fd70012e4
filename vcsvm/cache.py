"""The user's cache, for what is slow to make and depends only on the code and the machine. It may be deleted."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def cached(name: str, key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, which must depend on the `key` alone. Where nothing can be written, it is made each time."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "vcsvm")
    if not folder.is_absolute():  # A user without a home.
        return make()
    file = folder / f"{name}.{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"
    with suppress(OSError):
        if (stored := file.read_bytes())[:32] == hashlib.sha256(stored[32:]).digest():  # Else it is unfinished.
            return stored[32:]
    content = make()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes(hashlib.sha256(content).digest() + content)
    return content
