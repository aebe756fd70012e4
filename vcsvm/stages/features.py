"""Stage 2: cepstra and VAD decisions, as ark and scp. A user's own are checked and copied."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, seeded
from vcsvm.conf.schema import Mfcc, Vad
from vcsvm.data.datadir import Cut, DataDir
from vcsvm.errors import UserError
from vcsvm.features.mfcc import MfccExtractor
from vcsvm.features.vad import energy_vad
from vcsvm.io.archive import Archive, write_scp
from vcsvm.io.ark import ArkReader, writing_ark
from vcsvm.io.audio import check_rate, check_segment, decode, pick_channel, resample
from vcsvm.io.text import write_table
from vcsvm.jobs.progress import say
from vcsvm.jobs.tasks import Task, shards
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan


def mfcc_extractor(options: Mfcc) -> MfccExtractor:
    extractor = MfccExtractor(
        **{field.name: getattr(options, field.name) for field in dataclasses.fields(MfccExtractor)}
    )
    if not extractor.filters.any(axis=0).all():
        raise UserError(f"mfcc.conf: --num-mel-bins={options.num_mel_bins} leaves a filter empty; lower it")
    return extractor


def _utterance_samples(cuts: dict[str, list[Any]], root: str, options: Mfcc) -> Iterator[tuple[str, Array]]:
    """Segments of one recording come together, so each recording is decoded once."""
    loaded, samples, rate = None, np.zeros(0), options.sample_frequency
    for utterance, fields in cuts.items():
        cut = Cut(*fields)
        try:
            if loaded != (cut.audio, cut.side):
                channels, found_rate = decode(cut.audio, root)
                check_rate(cut.audio, found_rate, rate, options.allow_downsample, options.allow_upsample)
                samples = resample(pick_channel(cut.audio, channels, cut.side, options.channel), found_rate, rate)
                loaded = cut.audio, cut.side
            check_segment(cut.start, cut.end, len(samples) / rate)
        except UserError as error:
            raise UserError(f"{utterance}: {error}") from error
        yield utterance, samples[round(cut.start * rate) : None if cut.end < 0 else round(cut.end * rate)]


def compute_mfcc(
    folder: Path, name: str, root: str, options: dict[str, Any], entries: dict[str, Any]
) -> dict[str, str]:
    mfcc = Mfcc(**options)
    extractor = mfcc_extractor(mfcc)
    with writing_ark(folder / f"feats.{name}.ark") as ark:
        for utterance, samples in _utterance_samples(entries, root, mfcc):
            ark.write(utterance, extractor(samples, seeded("dither", utterance)))
    return ark.entries


def copy_features(folder: Path, name: str, root: str, entries: dict[str, str]) -> dict[str, str]:
    with ArkReader(root) as reader, writing_ark(folder / f"feats.{name}.ark") as ark:
        for utterance, entry in entries.items():
            features = reader.read(utterance, entry)
            ark.write(utterance, features if features.size else np.zeros((0, 0)))
    return ark.entries


def compute_vad(
    folder: Path, name: str, root: str, rule: list[Any], features: Any, given: dict[str, str]
) -> dict[str, Any]:
    archive, counts = Archive(*features), {}
    with ArkReader(root) as reader, writing_ark(folder / f"vad.{name}.ark") as ark:
        for utterance, cepstra in zip(archive.entries, archive.read(), strict=True):
            if given:
                voiced = reader.read(utterance, given[utterance]).ravel() != 0
            else:
                voiced = energy_vad(cepstra[:, :1].ravel(), *rule)
            if len(voiced) != len(cepstra):
                raise UserError(f"{utterance}: has {len(cepstra)} frames, but {len(voiced)} VAD decisions in vad.scp")
            ark.write(utterance, voiced)
            counts[utterance] = int(voiced.sum())
    return {"entries": ark.entries, "counts": counts}


def _make_mfcc(experiment: Experiment, plan: Plan, data: DataDir) -> None:
    output, entries = plan.mfcc(data), data.speech.entries
    is_audio = data.speech.kind == "audio"
    order = sorted(entries, key=lambda u: (entries[u].audio, entries[u].side or 0)) if is_audio else list(entries)
    with output.building() as folder:
        tasks = [
            Task(folder, str(n), {"entries": {u: entries[u] for u in part}})
            for n, part in enumerate(shards(order, 32), 1)
        ]
        if is_audio:
            shared = {"root": data.root, "options": dataclasses.asdict(experiment.settings.get(Mfcc))}
            parts = experiment.launcher.run(f"MFCC {data.name}", compute_mfcc, tasks, shared)
        else:
            parts = experiment.launcher.run(f"copy features {data.name}", copy_features, tasks, {"root": data.root})
        write_scp(folder / "feats.scp", output.path, parts)


def _make_vad(experiment: Experiment, plan: Plan, data: DataDir) -> None:
    output, features = plan.vad(data), Archive.open(plan.mfcc(data).path / "feats.scp")
    with output.building() as folder:
        tasks = []
        for n, part in enumerate(shards(list(features.entries), 256), 1):
            given = {utterance: data.vad.entries[utterance] for utterance in part} if data.vad else {}
            tasks.append(Task(folder, str(n), {"features": features.part(part), "given": given}))
        shared = {"root": data.root, "rule": dataclasses.astuple(experiment.settings.get(Vad))}
        parts = experiment.launcher.run(f"VAD {data.name}", compute_vad, tasks, shared)
        write_scp(folder / "vad.scp", output.path, (part["entries"] for part in parts))
        write_table(folder / "utt2speech_frames", {u: n for part in parts for u, n in part["counts"].items()})


def make_features(experiment: Experiment) -> None:
    if not experiment.speech_systems:
        return say("not needed for vectors")
    plan = Plan(experiment)
    for data in experiment.roles.needed_by("gsv"):
        if plan.vad(data).is_current() and plan.mfcc(data).is_current():
            say(f"{data.name}: up to date")
        if not plan.mfcc(data).is_current():
            _make_mfcc(experiment, plan, data)
        if not plan.vad(data).is_current():
            _make_vad(experiment, plan, data)
    return None
