#!/usr/bin/env python3
"""Find the speech frames by their energy. OUT becomes a data dir with feats.scp and vad.scp; no features are copied.

A vad.scp of your own in FEATS is checked, and taken in place of the rule.
"""

import dataclasses
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401

from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Vad
from vcsvm.data.datadir import Input
from vcsvm.dirs.data import InputDir, write_scp
from vcsvm.errors import UserError
from vcsvm.features.vad import energy_vad
from vcsvm.io.ark import read_all, writing_ark
from vcsvm.io.output import Output
from vcsvm.io.text import write_table
from vcsvm.jobs.tasks import Task, shards
from vcsvm.step import Step


def compute_vad(folder: Path, name: str, root: str, rule: list[Any], features: Any, given: Any) -> dict[str, Any]:
    counts = {}
    decisions = read_all(given, root)
    with writing_ark(folder / f"vad.{name}.ark") as ark:
        for utterance, cepstra in read_all(features, root):
            if cepstra.ndim != 2 and cepstra.size:
                raise UserError(f"{utterance}: is a vector, but features are matrices")
            voiced = next(decisions)[1].ravel() != 0 if given else energy_vad(cepstra[..., :1].ravel(), *rule)
            if len(voiced) != len(cepstra):
                raise UserError(f"{utterance}: has {len(cepstra)} frames, but {len(voiced)} VAD decisions in vad.scp")
            ark.write(utterance, voiced)
            counts[utterance] = int(voiced.sum())
    return {"entries": ark.entries, "counts": counts}


class ComputeVad(Step):
    inputs: ClassVar = {"feats": "a data dir with feats.scp, whose first column is the log energy"}
    keys: ClassVar = {Vad: ()}

    @cached_property
    def feats(self) -> InputDir:
        return self.data_dir(self.arguments.feats)

    @property
    def given_vad(self) -> Input | None:
        return None if "vad" in self.feats.settings else self.feats.vad

    def plan(self) -> Output:
        feats = self.feats
        given_vad = self.given_vad
        if given_vad:
            self.refuse_keys_outside()
        else:
            self.refuse_keys_outside(Vad)
        inputs = {"features": feats.identity("feats")}
        if given_vad:
            inputs["vad.scp"] = feats.identity("vad")
            options, settings = {}, {}
        else:
            options, settings = stamped(self.get(Vad)), self.texts(Vad)
        borrowed, scps = feats.refer_to_arks(feats=inputs["features"])
        about = self.about(feats.settings | settings, **borrowed)
        return Output(self.out, 1, options, inputs, about, feats.labels() | scps)

    def make(self, folder: Path) -> None:
        features = self.feats.table_of("feats").entries
        given = self.given_vad
        tasks = []
        for n, part in enumerate(shards(list(features), 256), 1):
            decisions = {utterance: given.entries[utterance] for utterance in part} if given else {}
            tasks.append(Task(folder, str(n), {"features": {u: features[u] for u in part}, "given": decisions}))
        shared = {"root": self.feats.root, "rule": dataclasses.astuple(self.get(Vad))}
        parts = self.launcher.run(f"VAD {self.out.name}", compute_vad, tasks, shared)
        write_scp(folder / "vad.scp", self.out, (part["entries"] for part in parts))
        write_table(folder / "utt2speech_frames", {u: n for part in parts for u, n in part["counts"].items()})


if __name__ == "__main__":
    ComputeVad.main()
