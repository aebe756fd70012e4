#!/usr/bin/env python3
"""Extract a vector for each utterance: with a UBM its supervector, with an extractor its factors.

OUT becomes a data dir with vector.scp, and with the list `silent` of the utterances that have too little speech.
Supervectors come with their statistics, so an extractor works faster on their directory than on bare features.

If MODEL is an ONNX file, the arguments go to extract_embeddings.py, whose --help has the options for that.
"""

import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401

from vcsvm.conf.options import HUB, as_text
from vcsvm.conf.schema import Map
from vcsvm.dirs.data import write_scp, write_silent
from vcsvm.dirs.frames import StoredStatistics, accumulate
from vcsvm.dirs.models import UBM_FILE, ModelDir
from vcsvm.dirs.statistics import StatisticsOf, inherited_map
from vcsvm.io.ark import writing_ark
from vcsvm.io.output import Output
from vcsvm.jobs.tasks import Task, import_file, shards
from vcsvm.step import Step
from vcsvm.systems import file_of

_BATCH = 128


@cache
def _extractor(model: str) -> Callable[[Any, Any], Any]:
    return ModelDir(Path(model), "train_factors").extractor()


def extract(folder: Path, name: str, model: str, statistics: dict[str, Any]) -> dict[str, str]:
    stats = StoredStatistics(**statistics)
    with writing_ark(folder / f"vector.{name}.ark") as ark:
        for batch in shards(list(stats.vectors), _BATCH, len(stats.vectors)):
            for utterance, vector in zip(batch, _extractor(model)(*stats.read(batch)), strict=True):
                ark.write(utterance, vector)
    return ark.entries


class ExtractVectors(Step):
    inputs: ClassVar = {
        "model": "what train_ubm.py or train_factors.py wrote",
        "feats": "a data dir with feats.scp and vad.scp",
    }
    keys: ClassVar = {Map: ()}

    @cached_property
    def statistics(self) -> StatisticsOf:
        model = ModelDir(Path(self.arguments.model), "train_ubm", "train_factors")
        options = inherited_map(self.get(Map), self.given, model)
        return StatisticsOf(model, self.data_dir(self.arguments.feats), options)

    def further_code(self) -> list[Path]:
        system = self.statistics.model.about.get("system")
        return [file_of(system)] if system else []

    def plan(self) -> Output:
        stats, model, feats = self.statistics, self.statistics.model, self.statistics.feats
        if system := model.about.get("system"):
            self.refuse_keys_outside()
            inputs = {"extractor": model.identity, "statistics": stats.identity}
            about = self.about(model.settings, system=system, space=model.identity)
            return Output(self.out, 1, {}, inputs, about, feats.labels())
        output = stats.output(self.out)
        borrowed, scps = feats.refer_to_arks(feats=feats.identity("feats"), vad=feats.identity("vad"))
        space = [model.identity, output.options]
        settings = feats.settings | model.settings | {"map": as_text(stats.options)}
        output.about = self.about(settings, system="gsv", space=space, **borrowed)
        output.carried = feats.labels() | scps
        return output

    def make(self, folder: Path) -> None:
        stats, system = self.statistics, self.output.about["system"]
        if "system" in stats.model.about:
            stored = stats.stored(self.launcher, folder)
            parts = enumerate(shards(list(stored.vectors), _BATCH), 1)
            tasks = [Task(folder, str(n), {"statistics": stored.part(part)}) for n, part in parts]
            results = self.launcher.run(f"{system} {self.out.name}", extract, tasks, {"model": stats.model.path})
            write_scp(folder / "vector.scp", self.out, results)
            silent = [
                utterance for utterance in stats.feats.table_of("feats").entries if utterance not in stored.vectors
            ]
        else:
            frames = stats.frames()
            ubm = stats.model.path / UBM_FILE
            title = f"supervectors {self.out.name}"
            vectors, counts = accumulate(self.launcher, title, frames, ubm, stats.options, folder, folder)
            write_scp(folder / "vector.scp", self.out, [vectors])
            write_scp(folder / "counts.scp", self.out, [counts])
            silent = frames.silent
        write_silent(folder, self.out, silent)


if __name__ == "__main__":
    step: type[Step] = ExtractVectors
    if any(word.lower().endswith(".onnx") or word.startswith(HUB) for word in sys.argv[1:]):
        # It is a step of its own, so that an edit of the GMMs' code does not have the slow network run again.
        step = import_file(Path(__file__).with_name("extract_embeddings.py")).ExtractEmbeddings
    step.main()
