#!/usr/bin/env python3
"""Join the supervectors of several streams, which averages their kernels. OUT becomes a data dir with vector.scp.

Each stream is centred, and scaled to unit length. An utterance that is silent in only some has zeros there.
"""

import argparse
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import _environment  # noqa: F401

from vcsvm.backend.preparation import joined
from vcsvm.dirs.data import InputDir, write_scp
from vcsvm.dirs.frames import mean_vector
from vcsvm.dirs.models import check_same_space
from vcsvm.errors import UserError, first_few
from vcsvm.io import npy
from vcsvm.io.ark import read_all, writing_ark
from vcsvm.io.files import digest, write_lines
from vcsvm.io.output import Output, scratch
from vcsvm.jobs.tasks import Task, shards
from vcsvm.step import Step, path


def average(folder: Path, name: str, root: str, entries: dict[str, str]) -> None:
    npy.save(scratch(folder), **{name: mean_vector(entries, root)})


def join(folder: Path, name: str, root: str, utterances: list[str], streams: list[dict[str, str]]) -> dict[str, str]:
    means = [npy.load(scratch(folder), f"mean{n}") for n in range(len(streams))]
    stream_vectors = [dict(read_all(entries, root)) for entries in streams]
    with writing_ark(folder / f"vector.{name}.ark") as ark:
        for utterance in utterances:
            ark.write(utterance, joined([vectors.get(utterance) for vectors in stream_vectors], means))
    return ark.entries


class JoinVectors(Step):
    inputs: ClassVar = {"vectors+": "for each stream, a data dir with the vectors of the same utterances"}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "the vectors whose mean is subtracted; once for each stream, in their order"
        parser.add_argument("--centre", type=path, action="append", default=[], metavar="DIR", help=about)

    @cached_property
    def streams(self) -> list[InputDir]:
        return [self.data_dir(folder) for folder in self.arguments.vectors]

    @cached_property
    def centres(self) -> list[InputDir]:
        if len(self.arguments.centre) != len(self.streams):
            raise UserError(f"{len(self.streams)} streams need as many --centre, not {len(self.arguments.centre)}")
        return [self.data_dir(folder) for folder in self.arguments.centre]

    def plan(self) -> Output:
        for stream, centre in zip(self.streams, self.centres, strict=True):
            check_same_space(stream, centre.about, centre.path)
        first = self.streams[0]
        space = digest([centre.identity("vectors") for centre in self.centres])
        settings = dict(first.settings)
        for number, stream in enumerate(self.streams[1:], 2):
            for name, values in stream.settings.items():
                first_values = first.settings.get(name, {})
                changed = {key: value for key, value in values.items() if value != first_values.get(key)}
                if changed:
                    settings[f"streams/{number}/{name}"] = changed
        inputs = {"streams": digest([stream.identity("vectors") for stream in self.streams]), "centres": space}
        about = self.about(settings, system=first.about.get("system", "vectors"), space=space)
        return Output(self.out, 1, {}, inputs, about, first.labels())

    def make(self, folder: Path) -> None:
        known = [{*stream.vectors.entries, *stream.silent} for stream in self.streams]
        for stream, utterances in zip(self.streams, known, strict=True):
            if differing := sorted(utterances ^ known[0]):
                raise UserError(
                    f"{stream.path} and {self.streams[0].path} differ in their utterances: {first_few(differing)}"
                )
        tasks = [Task(folder, f"mean{n}", {"entries": c.vectors.entries}) for n, c in enumerate(self.centres)]
        self.launcher.run(f"centres {self.out.name}", average, tasks, {"root": self.arguments.root})
        tables = [stream.vectors.entries for stream in self.streams]
        tasks = []
        spoken = sorted(set().union(*tables))
        for n, part in enumerate(shards(spoken), 1):
            streams = [{u: table[u] for u in part if u in table} for table in tables]
            tasks.append(Task(folder, str(n), {"utterances": part, "streams": streams}))
        results = self.launcher.run(f"join {self.out.name}", join, tasks, {"root": self.arguments.root})
        write_scp(folder / "vector.scp", self.out, results)
        write_lines(folder / "silent", sorted(known[0].difference(spoken)))


if __name__ == "__main__":
    JoinVectors.main()
