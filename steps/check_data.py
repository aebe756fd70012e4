#!/usr/bin/env python3
"""Find all that is wrong with the data and the settings, before any long work. It writes nothing."""

import argparse
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import _environment  # noqa: F401
from _distorting import real_sounds
from _gmm_training import check_enough_frames

from vcsvm.backend.form import form_of, whole_bytes
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.conf.schema import Augment, Features, Mfcc, Report, Run, Speech, Subspace, Svm, Sweep, Ubm, Vad
from vcsvm.conf.sweep import scoring_of
from vcsvm.data.contradictions import check_independent, check_trials, refuse_overlap, shared_with
from vcsvm.data.roles import Roles
from vcsvm.data.samples import mfcc_extractor
from vcsvm.data.scan import scan, usual_rate
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.frames import check_dimension, front_end
from vcsvm.errors import UserError, first_few
from vcsvm.io.dubm import read_dubm
from vcsvm.neural.model_file import model_file, model_name
from vcsvm.neural.network import Network
from vcsvm.progress import say
from vcsvm.step import Step
from vcsvm.svm.limits import WHOLE_LIMIT
from vcsvm.systems import all_systems, checked_systems
from vcsvm.systems.gmm import Gmm
from vcsvm.systems.neural import Neural


def front_end_line(mfcc: Mfcc | None, features: Features, dimension: int) -> str:
    cepstra = mfcc and (
        f"{mfcc.sample_frequency:g} Hz, {mfcc.frame_length:g} ms frames every {mfcc.frame_shift:g} ms, "
        f"{mfcc.num_mel_bins} filters from {mfcc.low_freq:g} to {mfcc.upper_edge:g} Hz, {mfcc.num_ceps} cepstra"
    )
    parts = [cepstra or "the given features"]
    if features.rasta:
        parts.append("RASTA")
    if features.delta_order:
        parts.append(f"deltas to order {features.delta_order}")
    if features.feature_mapping:
        parts.append("feature mapping")
    if features.norm != "none":
        parts.append(f"{features.norm} normalisation")
    return f"front end: {', '.join(parts)}; {dimension} dimensions"


class CheckData(Step):
    inputs: ClassVar = {"data": "holds the data directories train, dev and eval, or those that sets.conf names"}
    output_help = ""

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--systems", default="", metavar="LIST", help=f"any of {','.join(all_systems())}")

    @cached_property
    def roles(self) -> Roles[TrialSet]:
        return Roles(Path(self.arguments.data), self.arguments.root, self.settings, TrialSet)

    def scan_inputs(self, kind: str) -> tuple[int | None, int | None]:
        """The common dimension of the inputs, and the number of frames in the UBM's set."""
        problems = self.settings.problems
        mfcc = self.settings.get(Mfcc)
        ubm_frames = None
        dimensions: dict[Path, int] = {}
        default_scps: dict[str, str] = {}  # For each name of an scp, a set that uses it without being told to.
        for data in self.roles.needed_by(kind):
            data.check_label_tables(problems)
            with problems.noting():
                table = data.required(kind)
                speakers = {data.person(utterance) for utterance in table.entries} - {None}
                labels = f"{len(speakers)} speakers" if speakers else "no utt2spk"
                say(f"{data.name}: {len(table.entries)} utterances, {labels}, from {table.scp}")
                if lost := [utterance for utterance in data.utt2spk if utterance not in table.entries]:
                    say(
                        f"{data.name}: {len(lost)} utterances of utt2spk are not there and go unused: {first_few(lost)}"
                    )
                dimension, frames = scan(data, table, mfcc, problems)
                if dimension:
                    dimensions[table.scp] = dimension
                if not data.given_scps:
                    default_scps[table.scp.name] = data.name
                if data is self.roles.ubm:
                    ubm_frames = frames
                if table.kind == "audio":
                    mfcc_extractor(mfcc)
        self.check_inputs_match(default_scps, dimensions)
        return next(iter(dimensions.values()), None), ubm_frames

    def check_inputs_match(self, default_scps: dict[str, str], dimensions: dict[Path, int]) -> None:
        problems = self.settings.problems
        # Inputs of one dimension can still come from different extractors, so a mix must be asked for.
        for first, second in (("feats.scp", "wav.scp"), ("ivector.scp", "xvector.scp")):
            if first in default_scps and second in default_scps:
                problems.add(
                    f"{default_scps[first]} would use {first}, but {default_scps[second]} {second}. Choose for each "
                    "with --SET.scp in sets.conf; if the two do match, naming them there says so"
                )
        if len(set(dimensions.values())) > 1:
            problems.add("the sets differ in dimension: " + ", ".join(f"{n} in {scp}" for scp, n in dimensions.items()))

    def check_front_end(self, cepstra: int, frames: int | None) -> tuple[int, int]:
        """Returns the size of a supervector, and the number of Gaussians."""
        problems = self.settings.problems
        features = self.settings.get(Features)
        ubm = self.settings.get(Ubm)
        data = self.roles.ubm
        dimension, gaussians = front_end(features).dimension(cepstra), ubm.num_gauss
        if not dimension:
            problems.add("features.conf: --drop-c0=true leaves no coefficient")
        with problems.noting():
            say(front_end_line(None if "feats" in data.scps else self.settings.get(Mfcc), features, dimension))
            if ubm.ubm_file:
                path = self.arguments.root / ubm.ubm_file
                gaussians, ubm_dimension = read_dubm(path).means.shape
                check_dimension(path, ubm_dimension, dimension)
            elif frames is not None:
                check_enough_frames(frames // ubm.subsample, gaussians)
        if features.feature_mapping and not (data is self.roles.subspace and self.roles.copies):
            with problems.noting():
                data.channels(data.speech.entries, "--feature-mapping")
        return dimension * gaussians, gaussians

    def check_distortions(self) -> None:
        """Say what augment.conf and speech.conf will do, and look into the folders of real sounds."""
        if not self.roles.has_only_audio:
            return
        get = self.settings.get
        if get(Speech).detect and get(Vad) != Vad():
            say("vad.conf plays no part, since speech is found by the detector; --set speech.detect=false changes that")
        for name in ("noises", "rooms"):
            with self.settings.problems.noting():
                real_sounds(get(Augment), name, self.arguments.root)

    def stream_dimension(self, name: str) -> int:
        """Given features are taken to have as many columns as mfcc.conf says."""
        get = self.settings.of_stream(name).get
        return front_end(get(Features)).dimension(get(Mfcc).num_ceps) * get(Ubm).num_gauss

    def check_trials(self, kind: str) -> None:
        """They must have data and agree with it, and be new to the background and, for eval, to dev."""
        roles, problems = self.roles, self.settings.problems
        for trial_set in roles.trial_sets:
            with problems.noting():
                trial_set.check_ids(kind)
                check_trials(trial_set, kind)
            trained_on = (
                [*roles.background, roles.ubm] if kind == "speech" and not roles.untrained else roles.background
            )
            for data in dict.fromkeys(trained_on):
                with problems.noting():
                    refuse_overlap(trial_set, data.path, shared_with(trial_set, data, kind))
            if roles.dev and trial_set is not roles.dev:
                with problems.noting():
                    check_independent(trial_set, roles.dev, kind)

    def check_untrained(self, name: str, points: list[Point]) -> None:
        """Without a train, only the plain cosine is left."""
        svm = self.settings.get(Svm, name)
        if all_systems()[name].needs_ubm:
            raise UserError(f"{self.arguments.data}: has no train, which the system {name} needs")
        if svm.center or not any(p.method == "cosine" and scoring_of(p, svm)["score_norm"] == "none" for p in points):
            raise UserError(
                f"{self.arguments.data}: has no train, so {name} needs --center=false in svm.conf, and the method "
                "cosine without score normalisation in sweep.conf"
            )

    def check_network(self) -> int:
        """Returns the size of its embeddings."""
        options = self.settings.get(Neural)
        network = Network(model_file(model_name(options, self.arguments.root)), options, 1)
        dimension = network.dimension()
        say(f"network: {network.describe()}; {dimension} dimensions")
        if not self.arguments.systems and not self.settings.get(Run).systems:
            say("with a network, the default system is neural; --systems gsv,neural runs the supervectors too")
        dev = self.roles.trial_sets[0].data
        heard_rate = min(usual_rate(dev), network.rate)
        if heard_rate < network.rate:
            say(f"{dev.name} is at {heard_rate:g} Hz, so the network hears all audio up to {heard_rate / 2:g} Hz only")
        for data in self.roles.scored:
            if (rate := usual_rate(data)) < heard_rate:
                say(
                    f"warning: {data.name} is at {rate:g} Hz, but {dev.name} at {heard_rate:g} Hz or more. They will "
                    f"sound different to the network, and an exported system will refuse audio at {rate:g} Hz. If it "
                    f"must take such audio, resample {dev.name} to that rate"
                )
            if data.speech.kind != "audio" and (audio := data.input("audio")):
                scan(data, audio, self.settings.get(Mfcc), self.settings.problems)
        return dimension

    def check_labels(self, name: str) -> None:
        """The labels that this system and its methods need must be there."""
        system = all_systems()[name]
        data = self.roles.subspace
        utterances = data.required(system.reads).entries
        points = self.roles.points(name) if system.has_vectors else []
        if system.has_vectors and not points:
            raise UserError(
                f"{self.arguments.data}: has no dev to tune {name} on; add one, or name the points to score in "
                "--eval-points of sweep.conf"
            )
        if self.roles.untrained:
            self.check_untrained(name, points)
            return
        has_copies = system.reads == "speech" and self.roles.copies  # They bring channels, and second utterances.
        if system.has_vectors and self.settings.get(Subspace, name).criterion == "channel-pairs" and not has_copies:
            data.channels(utterances, "--criterion=channel-pairs")
        methods = ", ".join(sorted({point.method for point in points if METHODS[point.method].needs_labels}))
        needs = f"the system {name}" if system.extractor and system.extractor.by_speaker else methods
        if needs:
            sizes = Counter(map(data.person, utterances))
            if None in sizes:
                raise UserError(f"{data.path}: has no utt2spk, and speaker labels are needed for {needs}")
            if (max(sizes.values()) < 2 and not has_copies) or len(sizes) < 2:
                lack = "only one speaker" if len(sizes) < 2 else "no speaker with two utterances"
                raise UserError(f"{data.path / 'utt2spk'}: has {lack}, which rules out {needs}; add data or drop those")

    def memory_needs(self, name: str, dimension: int, gaussians: int) -> list[tuple[float, str]]:
        """Estimated peak bytes of the largest steps, each with the way to lower it."""
        system = all_systems()[name]
        roles = self.roles
        fewer_gaussians = "lower --num-gauss in ubm.conf"
        count = sum(len(data.required(system.reads).entries) for data in roles.background)
        if system.reads == "speech":
            count += roles.copies
        tests = max(len(s.trials.tests) + sum(map(len, s.enrolments)) for s in roles.trial_sets)
        models = max(sum(map(len, s.enrolments)) for s in roles.trial_sets)
        needs = []
        if not system.has_vectors:
            options = self.settings.get(Gmm)
            available = len(roles.cohort.required(system.reads).entries)
            cohort = 0 if options.norm == "none" else min(available, options.cohort_size or available)
            adapted = cohort + max(len(s.enrolments) for s in roles.trial_sets)
            return [(8.0 * adapted * dimension + 24.0 * cohort * tests, f"{fewer_gaussians}, or gmm.conf's cohort")]
        cure = "use fewer background utterances (utils/subset_data_dir.py)"
        if system.extractor:
            rank = system.extractor.size(system.options and self.settings.get(system.options))
            needs.append((8.0 * gaussians * rank**2 + 24.0 * dimension * rank, f"use fewer factors in {name}.conf"))
            dimension = rank
        elif gaussians:
            dimension += sum(map(self.stream_dimension, self.settings.get(Run).streams))
            cure += f", or {fewer_gaussians}"
        if (
            self.settings.get(Svm, name).solver == "whole"
            and len(roles.impostors.required(system.reads).entries) > WHOLE_LIMIT
        ):
            raise UserError(f"svm.conf: --solver=whole takes up to {WHOLE_LIMIT} impostors; {cure}")
        form = form_of(count, dimension, roles.points(name), self.settings.get(Run).max_memory_gb * 1e9)
        if form.large:
            speakers = len({roles.subspace.person(u) or u for u in roles.subspace.required(system.reads).entries})
            rank = min(form.corank, dimension)
            training = 8.0 * dimension * min(16 * form.corank, dimension)
            if form.has_v:
                rank += speakers
                training += 48.0 * speakers**2
                cure += ", or sweep no method with γ"
            scoring = 4.0 * (count + tests) * rank + 32.0 * dimension * rank + 4.0 * dimension * tests
            return [*needs, (max(training, scoring), cure)]
        scoring = 20.0 * (count + models) * (count + tests) if form.long else 4.0 * dimension * (count + tests)
        return [*needs, (max(whole_bytes(count, dimension), scoring + 4.0 * dimension * tests), cure)]

    def check_systems(self, kind: str, systems: list[str]) -> None:
        problems = self.settings.problems
        dimension, frames = self.scan_inputs(kind)
        gaussians = 0
        if dimension and any(all_systems()[name].needs_ubm for name in systems):
            dimension, gaussians = self.check_front_end(dimension, frames)
        if dimension and kind == "speech":
            self.check_distortions()
        self.check_trials(kind)
        for name in systems:
            with problems.noting():
                self.check_labels(name)
            if self.roles.dev:
                with problems.noting():
                    self.roles.dev.selection_mask(self.settings.get(Sweep, name).select_condition)
            with problems.noting():
                if all_systems()[name].pretrained:
                    self.check_memory(name, self.check_network(), 0)
                elif dimension:
                    self.check_memory(name, dimension, gaussians)

    def check_memory(self, name: str, dimension: int, gaussians: int) -> None:
        limit = self.settings.get(Run).max_memory_gb
        for need, cure in self.memory_needs(name, dimension, gaussians):
            if need > limit * 1e9:
                self.settings.problems.add(
                    f"{name} would need about {need / 1e9:.3g} GB, above --max-memory-gb={limit:g} in run.conf; "
                    f"raise that, or {cure}"
                )

    def run(self) -> None:
        problems = self.settings.problems
        self.settings.read_all(Path(self.arguments.data))
        with problems.noting():
            for trial_set in self.roles.trial_sets:
                with problems.noting():
                    trials = trial_set.trials
                    counts = f"{trials.target.sum()} target and {(~trials.target).sum()} non-target trials"
                    counts = counts if trials.labelled else f"{len(trials)} trials without labels"
                    say("; ".join([f"{trial_set.name}: {len(trials.models)} models, {counts}", *trials.notes]))
            systems = checked_systems(
                self.arguments.systems.split(",") if self.arguments.systems else self.roles.default_systems()
            )
            for kind in dict.fromkeys(all_systems()[name].reads for name in systems):
                self.check_systems(kind, [name for name in systems if all_systems()[name].reads == kind])
        for part in self.settings.get(Report).fuse:
            system, _, method = part.partition(":")
            if system not in all_systems() or method not in METHODS:
                problems.add(f"report.conf: --fuse: '{part}' is not SYSTEM:METHOD, such as gsv:nap")
        problems.stop_if_any()


if __name__ == "__main__":
    CheckData.main()
