"""Numbers that an earlier report worked out from the same data. Most points of a sweep are those of the last run."""

import pickle
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.edits import release_checksum
from vcsvm.io.files import read_json
from vcsvm.io.output import checksum

NUMBERS = ".numbers.json"


def fingerprint(*values: object) -> str:
    return checksum(pickle.dumps((release_checksum(), values)))


@dataclass
class Memo:
    earlier: dict[str, Any] = field(default_factory=dict)
    used: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def stored_in(cls, folder: Path, afresh: bool) -> Memo:
        """With the numbers that an earlier output there has, unless all is to be done `afresh`."""
        return cls(read_json(folder / NUMBERS) if (folder / NUMBERS).exists() and not afresh else {})

    def __call__(self, work: Callable[[], Any], *data: object) -> Any:
        """What `work` returns, which must be JSON, and depend on the `data` alone."""
        if (key := fingerprint(*data)) not in self.used:
            self.used[key] = self.earlier[key] if key in self.earlier else work()
        return self.used[key]

    def numbers(self, work: Callable[[], Array], *data: object) -> Array:
        """The same for a row of float64, of which JSON's decimals would take longer than the work."""
        return np.frombuffer(b64decode(self(lambda: b64encode(work().tobytes()).decode(), *data)))
