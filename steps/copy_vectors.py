#!/usr/bin/env python3
"""Make a checked copy of your own embeddings. OUT becomes a data dir with vector.scp."""

from pathlib import Path

import _environment  # noqa: F401
from _importing import ImportingStep

from vcsvm.dirs.data import write_scp
from vcsvm.io.output import Output
from vcsvm.jobs.tasks import Task, shards


def copy_vectors(folder: Path, name: str, root: str, entries: dict[str, str]) -> dict[str, str]:
    from vcsvm.io.ark import as_vector, read_all, writing_ark

    with writing_ark(folder / f"vector.{name}.ark") as ark:
        for utterance, values in read_all(entries, root):
            ark.write(utterance, as_vector(utterance, values))
    return ark.entries


class CopyVectors(ImportingStep):
    def plan(self) -> Output:
        data = self.data
        about = self.about(data.settings, system="vectors", space=data.about.get("space"))
        silent = {"silent": "".join(f"{u}\n" for u in sorted(data.silent)).encode()} if data.silent else {}
        return Output(self.out, 1, {}, {"vectors": data.vectors.fingerprint}, about, data.labels() | silent)

    def make(self, folder: Path) -> None:
        entries = self.data.vectors.entries
        parts = enumerate(shards(list(entries), 512), 1)
        tasks = [Task(folder, str(n), {"entries": {u: entries[u] for u in part}}) for n, part in parts]
        results = self.launcher.run(f"copy vectors {self.out.name}", copy_vectors, tasks, {"root": self.data.root})
        write_scp(folder / "vector.scp", self.out, results)


if __name__ == "__main__":
    CopyVectors.main()
