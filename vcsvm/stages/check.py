"""Stage 1: find all that is wrong with the data and the settings, before any long work."""

from collections import Counter

from vcsvm.backend.preparation import is_long
from vcsvm.conf.schema import Factors, Features, Ivector, Mfcc, Run, Subspace, Ubm
from vcsvm.data.datadir import DataDir
from vcsvm.data.scan import scan
from vcsvm.errors import Problems, UserError, first_few
from vcsvm.io.dubm import read_dubm
from vcsvm.jobs.progress import say
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.points import check_fusion, requested_points, selection_mask
from vcsvm.stages.features import mfcc_extractor
from vcsvm.stages.frames import front_end
from vcsvm.stages.ubm import check_enough_frames, check_ubm_dimension


def _scan_inputs(experiment: Experiment, system: str, problems: Problems) -> tuple[int | None, int | None]:
    """The common dimension of the inputs, and the number of frames in the UBM's set."""
    dimensions, ubm_frames = {}, None
    for data in experiment.roles.needed_by(system):
        data.check_label_tables(problems)
        with problems.noting():
            table = data.required(system)
            speakers = {data.person(utterance) for utterance in table.entries} - {None}
            labels = f"{len(speakers)} speakers" if speakers else "no utt2spk"
            say(f"{data.name}: {len(table.entries)} utterances, {labels}, from {table.scp}")
            if len(data.utt2spk) > len(table.entries):
                lost = [utterance for utterance in data.utt2spk if utterance not in table.entries]
                say(f"{data.name}: {len(lost)} utterances of utt2spk are not there and go unused: {first_few(lost)}")
            dimension, frames = scan(data, table, experiment.settings.get(Mfcc), problems)
            if dimension:
                dimensions[table.scp] = dimension
            if data is experiment.roles.ubm:
                ubm_frames = frames
            if table.kind == "audio":
                mfcc_extractor(experiment.settings.get(Mfcc))
    with problems.noting():
        experiment.roles.check_same_input(system)
    if len(set(dimensions.values())) > 1:
        problems.add("the sets differ in dimension: " + ", ".join(f"{n} in {scp}" for scp, n in dimensions.items()))
    return next(iter(dimensions.values()), None), ubm_frames


def _check_channels(data: DataDir, system: str, why: str) -> None:
    utterances = data.required(system).entries
    if lost := [utterance for utterance in utterances if utterance not in data.utt2chan]:
        raise UserError(f"{data.path / 'utt2chan'}: {why} needs a channel for {len(lost)} more: {first_few(lost)}")
    if len({data.utt2chan[utterance] for utterance in utterances}) < 2:
        raise UserError(f"{data.path / 'utt2chan'}: {why} needs at least two channels")


def check_labels(experiment: Experiment, system: str) -> None:
    """The labels that this system's methods need must be there."""
    data = experiment.roles.subspace
    methods = {point.method for point in requested_points(experiment, system)} - {"none", "cosine"}
    if system != "gmm" and experiment.settings.get(Subspace, system).criterion == "channel-pairs":
        _check_channels(data, system, "--criterion=channel-pairs")
    if needs := "the system factors" if system == "factors" else ", ".join(sorted(methods)):
        sizes = Counter(data.person(utterance) for utterance in data.required(system).entries)
        if None in sizes:
            raise UserError(f"{data.path}: has no utt2spk, and speaker labels are needed for {needs}")
        if max(sizes.values()) < 2 or len(sizes) < 2:
            lack = "only one speaker" if len(sizes) < 2 else "no speaker with two utterances"
            raise UserError(f"{data.path / 'utt2spk'}: has {lack}, which rules out {needs}; add data or drop those")


def _memory_needs(experiment: Experiment, system: str, dimension: int, gaussians: int) -> list[tuple[float, str]]:
    """Estimated peak bytes of the largest steps, each with the way to lower it."""
    roles, get = experiment.roles, experiment.settings.get
    count = sum(len(data.required(system).entries) for data in roles.background)
    tests = max(len(s.trials.tests) + sum(map(len, s.enrolments)) for s in roles.trial_sets)
    models = max(sum(map(len, s.enrolments)) for s in roles.trial_sets)
    needs: list[tuple[float, str]] = []
    if system == "gmm":
        return [(4.0 * max(len(s.enrolments) for s in roles.trial_sets) * dimension, "lower --num-gauss in ubm.conf")]
    if system in ("factors", "ivector"):
        jfa = get(Factors)
        rank = get(Ivector).ivector_dim if system == "ivector" else jfa.speaker_factors + jfa.channel_factors
        needs.append((8.0 * gaussians * rank**2 + 24.0 * dimension * rank, f"use fewer factors in {system}.conf"))
        dimension = rank
    cure = "use fewer background utterances (utils/subset_data_dir.py)"
    cure += ", or lower --num-gauss in ubm.conf" if system == "gsv" else ""
    if is_long(count, dimension):
        products = 20.0 * (count + models) * (count + tests)
        needs.append((4.0 * dimension * (count + tests) + max(48.0 * count**2, products), cure))
    else:
        needs.append((8.0 * dimension * (count + tests) + 48.0 * dimension**2, cure))
    return needs


def _front_end_line(experiment: Experiment, dimension: int) -> str:
    mfcc, features = experiment.settings.get(Mfcc), experiment.settings.get(Features)
    cepstra = (
        f"{mfcc.sample_frequency:g} Hz, {mfcc.frame_length:g} ms frames every {mfcc.frame_shift:g} ms, "
        f"{mfcc.num_mel_bins} filters from {mfcc.low_freq:g} to {mfcc.upper_edge:g} Hz, {mfcc.num_ceps} cepstra"
    )
    parts = {
        cepstra if "feats" not in experiment.roles.ubm.scps else "the given features": True,
        "RASTA": features.rasta,
        f"deltas to order {features.delta_order}": features.delta_order,
        "feature mapping": features.feature_mapping,
        f"{features.norm} normalisation": features.norm != "none",
    }
    return f"front end: {', '.join(filter(parts.get, parts))}; {dimension} dimensions"


def _check_front_end(experiment: Experiment, cepstra: int, frames: int | None, problems: Problems) -> tuple[int, int]:
    """Returns the size of a supervector, and the number of Gaussians."""
    features, ubm = experiment.settings.get(Features), experiment.settings.get(Ubm)
    dimension, gaussians = front_end(features).dimension(cepstra), ubm.num_gauss
    say(_front_end_line(experiment, dimension))
    if not dimension:
        problems.add("features.conf: --drop-c0=true leaves no coefficient")
    with problems.noting():
        if ubm.ubm_file:
            path = experiment.roles.resolve(ubm.ubm_file)
            gmm = read_dubm(path)
            gaussians = len(gmm.weights)
            check_ubm_dimension(gmm, dimension, path)
        elif frames is not None:
            check_enough_frames(frames // ubm.subsample, gaussians)
    if features.feature_mapping:
        with problems.noting():
            _check_channels(experiment.roles.ubm, "gsv", "--feature-mapping")
    return dimension * gaussians, gaussians


def _check_systems(experiment: Experiment, systems: list[str], problems: Problems) -> None:
    """Check systems that share one kind of input."""
    dimension, frames = _scan_inputs(experiment, systems[0], problems)
    gaussians = 0
    if dimension and systems[0] != "vectors":
        dimension, gaussians = _check_front_end(experiment, dimension, frames, problems)
    for trial_set in experiment.roles.trial_sets:
        experiment.roles.check_trials(trial_set, systems[0], problems)
    limit = experiment.settings.get(Run).max_memory_gb
    for system in systems:
        with problems.noting():
            check_labels(experiment, system)
        with problems.noting():
            selection_mask(experiment, system)
        with problems.noting():
            for need, cure in _memory_needs(experiment, system, dimension, gaussians) if dimension else ():
                if need > limit * 1e9:
                    problems.add(
                        f"{system} would need about {need / 1e9:.3g} GB, above --max-memory-gb={limit:g} in run.conf; "
                        f"raise that, or {cure}"
                    )


def check_data(experiment: Experiment) -> None:
    problems = Problems()
    problems.add(*experiment.settings.problems.messages)
    with problems.noting():
        experiment.require_prepared()
    with problems.noting():
        for trial_set in experiment.roles.trial_sets:
            with problems.noting():
                trials = trial_set.trials
                counts = f"{trials.target.sum()} target and {(~trials.target).sum()} non-target trials"
                say("; ".join([f"{trial_set.name}: {len(trials.models)} models, {counts}", *trials.notes]))
        for systems in (experiment.speech_systems, ["vectors"] * ("vectors" in experiment.systems)):
            if systems:
                _check_systems(experiment, systems, problems)
        check_fusion(experiment)
    problems.stop_if_any()
