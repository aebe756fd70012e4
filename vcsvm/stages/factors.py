"""Stage 5: joint factor analysis and i-vectors. Statistics are streamed from disk in batches."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import seeded
from vcsvm.conf.schema import Factors, Ivector
from vcsvm.data.datadir import DataDir
from vcsvm.errors import UserError
from vcsvm.gmm.factor_analysis import Batch, FactorModel
from vcsvm.io.archive import write_scp
from vcsvm.io.ark import writing_ark
from vcsvm.io.files import write_lines
from vcsvm.io.npy import load_bundle, save_bundle
from vcsvm.jobs.progress import Progress, say
from vcsvm.jobs.tasks import Task, shards
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan
from vcsvm.stages.vectors import StoredStatistics

_BATCH = 256


def _batches(stats: StoredStatistics, groups: list[list[str]]) -> Iterator[Batch]:
    waiting: list[list[str]] = []
    for number, group in enumerate(groups, 1):
        waiting.append(group)
        if sum(map(len, waiting)) >= _BATCH or number == len(groups):
            yield Batch(*stats.read([utt for utts in waiting for utt in utts]), [len(utts) for utts in waiting])
            waiting = []


def _train(experiment: Experiment, plan: Plan, system: str) -> None:
    data = experiment.roles.subspace
    stats, by_speaker = StoredStatistics.of(plan, data), defaultdict(list)
    for utterance in stats.utterances:
        by_speaker[data.person(utterance) if system == "factors" else utterance].append(utterance)
    groups, size = list(by_speaker.values()), stats.ubm.means.size
    if len(groups) < 2:
        raise UserError(f"{data.path}: the system {system} needs utt2spk, and at least two speakers with speech")
    if system == "factors":
        jfa = experiment.settings.get(Factors)
        channel_rank = min(jfa.channel_factors, len(stats.utterances) - len(groups), size // 2)
        ranks, passes = (min(jfa.speaker_factors, len(groups) - 1, size - channel_rank), channel_rank), jfa.num_iters
        say(f"factors: {ranks[0]} eigenvoices and {ranks[1]} eigenchannels, from {len(groups)} speakers")
    else:
        options = experiment.settings.get(Ivector)
        ranks, passes = (0, min(options.ivector_dim, len(groups) - 1, size)), options.num_iters
        say(f"ivector: {ranks[1]} factors, from {len(groups)} utterances")
    model, history = FactorModel.random(stats.ubm.means.shape, *ranks, seeded("factors")), []
    with plan.extractor(system).building() as folder, Progress(f"{system} EM", passes) as progress:
        for number in range(passes):
            expected = model.expect(_batches(stats, groups))
            history.append(expected.objective / expected.utterances)
            model = model.maximise(expected)
            progress.update(number + 1)
        save_bundle(folder / "model.npz", loadings=model.loadings, speaker_rank=np.array(model.speaker_rank))
        write_lines(folder / "objective.txt", (f"{value:.6f}" for value in history))


@lru_cache(maxsize=1)
def _opened(model: str, *statistics: Any) -> tuple[FactorModel, StoredStatistics]:
    bundle = load_bundle(model)
    return FactorModel(bundle["loadings"], int(bundle["speaker_rank"])), StoredStatistics(*statistics)


def extract(folder: Path, name: str, model: str, statistics: list[Any], utterances: list[str]) -> dict[str, str]:
    extractor, stats = _opened(model, *statistics)
    with writing_ark(folder / f"vector.{name}.ark") as ark:
        for batch in shards(utterances, _BATCH // 2, len(utterances)):
            for utterance, vector in zip(batch, extractor.extract(*stats.read(batch)), strict=True):
                ark.write(utterance, vector)
    return ark.entries


def _extract(experiment: Experiment, plan: Plan, system: str, data: DataDir) -> None:
    output, stats = plan.vectors(system, data), StoredStatistics.of(plan, data)
    shared = {"model": plan.extractor(system).path / "model.npz", "statistics": stats.arguments}
    with output.building() as folder:
        tasks = [
            Task(folder, str(n), {"utterances": part}) for n, part in enumerate(shards(list(stats.utterances), 128), 1)
        ]
        results = experiment.launcher.run(f"{system} {data.name}", extract, tasks, shared)
        write_scp(folder / "vector.scp", output.path, results)


def train_factors(experiment: Experiment) -> None:
    plan, systems = Plan(experiment), [system for system in experiment.systems if system in ("factors", "ivector")]
    if not systems:
        say("needed only for the systems factors and ivector")
    for system in systems:
        if plan.extractor(system).is_current():
            say(f"{system} extractor: up to date")
        else:
            _train(experiment, plan, system)
        for data in experiment.roles.scored:
            if not plan.vectors(system, data).is_current():
                _extract(experiment, plan, system, data)
