"""What run.sh is to do for an experiment: the sets, the systems, and where each set's data is.

A plan is a list of words for each name. utils/experiment.sh says what the names mean.
"""

from pathlib import Path

from vcsvm.conf.schema import Augment, Features, Mfcc, Run, Speech
from vcsvm.conf.settings import Settings
from vcsvm.data.roles import Roles
from vcsvm.data.scan import usual_rate
from vcsvm.data.trial_source import TrialSource
from vcsvm.errors import UserError
from vcsvm.experiment import Experiment, Plan
from vcsvm.neural.model_file import model_name
from vcsvm.step import read_settings
from vcsvm.systems import System, all_systems, checked_systems
from vcsvm.systems.neural import USUAL_RATE, Neural


def _systems(names: list[str], settings: Settings) -> Plan:
    systems = {name: all_systems()[name] for name in names}
    return {
        "systems": names,
        "vector_systems": [name for name, system in systems.items() if system.has_vectors],
        "factor_systems": [name for name, system in systems.items() if system.extractor],
        "streams": list(settings.get(Run).streams) if "gsv" in names else [],
    }


def _sets(roles: Roles[TrialSource], systems: list[System]) -> Plan:
    spoken = roles.needed_by("speech") if any(system.needs_ubm for system in systems) else []
    scored = [data.name for data in roles.scored]
    return {
        "ubm_set": [roles.ubm.name],
        "subspace_set": [roles.subspace.name],
        "impostor_set": [roles.impostors.name],
        "cohort_set": [roles.cohort.name],
        "dev_set": [roles.dev.name] if roles.dev else [],
        "eval_sets": [trial_set.name for trial_set in roles.evals],
        "audio_sets": [data.name for data in spoken if "feats" not in data.scps],
        "feature_sets": [data.name for data in spoken if "feats" in data.scps],
        "speech_sets": scored if spoken else [],
        "embedding_sets": list(scored) if any(system.reads == "vectors" for system in systems) else [],
        "neural_sets": list(scored) if any(system.pretrained for system in systems) else [],
        "subspace_options": ["--untrained"] if roles.untrained else [],
        "augmented_sets": [],
        "scene_sets": [],
        "compared_system": [],
        "detected_sets": [],
    }


def _data(roles: Roles[TrialSource]) -> Plan:
    plan = {}
    for data in roles.needed_by("speech"):
        options = [f"--root={data.root}", *(f"--scp={scp}" for scp in data.given_scps)]
        for trials in roles.trial_sets:
            if trials.enrol_data.name == data.name and data.given_scps and not trials.model2utt_file:
                options.append(f"--models-of={trials.trials_file}")
        plan[f"data_of/{data.name}"] = [*options, str(data.path)]
    return plan


def _trial_options(trials: TrialSource) -> list[str]:
    values = {
        "model2utt": trials.model2utt_file,
        "columns": ",".join(trials.columns),
        "note": trials.note,
        "conditions": ",".join(trials.condition_names),
    }
    options = [f"--{name}={value}" for name, value in values.items() if value]
    return [*options, "--as-is"] if trials.as_is else options


def _trials(name: str, file: Path, tests: str, enroll: str, options: list[str]) -> Plan:
    return {
        f"trials_of/{name}": [str(file)],
        f"tests_of/{name}": [tests],
        f"enroll_of/{name}": [enroll],
        f"trial_options_of/{name}": options,
    }


def _add_scenes(plan: Plan, exp: Path, dev: TrialSource, rate: list[str]) -> None:
    name = f"{dev.name}_scenes"
    if f"data_of/{name}" in plan or f"trials_of/{name}" in plan:
        raise UserError(f"sets.conf: {name} is the name of dev in simulated scenes; call your set otherwise")
    *options, data = plan[f"data_of/{dev.data.name}"]
    options += _trial_options(dev)
    if dev.enrol_data is not dev.data:
        options += [f"--enroll={dev.enrol_data.path}", f"--enroll-root={dev.enrol_data.root}"]
        options += [f"--enroll-scp={scp}" for scp in dev.enrol_data.given_scps]
    plan[f"source_of/{name}"] = [*rate, *options, data, str(dev.trials_file)]

    folder = exp / "augmented" / name
    plan[f"data_of/{name}"] = [str(folder)]
    plan |= _trials(name, folder / "trials", name, name, [])
    plan["scene_sets"].append(name)
    for role in ("audio_sets", "speech_sets", "neural_sets"):
        if plan[role]:
            plan[role].append(name)
    # All systems have the same trials. Supervectors tell more about their conditions than embeddings do.
    spoken = [system for system in plan["systems"] if all_systems()[system].reads == "speech"]
    with_ubm = [system for system in spoken if all_systems()[system].needs_ubm]
    plan["compared_system"] = (with_ubm or spoken)[-1:]


def _add_distortions(
    plan: Plan, exp: Path, roles: Roles[TrialSource], settings: Settings, heard_rate: float | None
) -> None:
    """What augment.conf and speech.conf add to a run on audio. `heard_rate` is that at which a network hears it."""
    # Distorted audio is written at the highest rate that a front end reads.
    front_ends = [settings, *map(settings.of_stream, plan["streams"])]
    rates = [front_end.get(Mfcc).sample_frequency for front_end in front_ends]
    rate = [f"--sample-frequency={max(rates):g}"] if max(rates) > rates[0] else []
    if heard_rate and heard_rate > max(rates):
        rate = [f"--sample-frequency={heard_rate:g}", "--allow-upsample=true"]

    detects = settings.get(Speech).detect
    if roles.dev and detects and settings.get(Augment).scenes:
        _add_scenes(plan, exp, roles.dev, rate)
    if roles.copies:
        name = roles.subspace.name
        plan["augmented_sets"].append(name)
        plan[f"source_of/{name}"] = [*rate, f"--max-copies={roles.copies}", *plan[f"data_of/{name}"]]
        plan[f"data_of/{name}"] = [str(exp / "augmented" / name)]
    if detects:
        plan["detected_sets"] = list(dict.fromkeys(plan["audio_sets"] + plan["neural_sets"]))


def _speech_option(plan: Plan, exp: Path, name: str) -> list[str]:
    return [f"--speech={exp / 'speech' / name}"] if name in plan["detected_sets"] else []


def _network(plan: Plan, exp: Path, model: str, more_options: list[str]) -> Plan:
    entries = {}
    for name in plan["neural_sets"]:
        *options, data = plan[f"data_of/{name}"]
        options += [*more_options, *_speech_option(plan, exp, name)]
        entries[f"embeddings_of/{name}"] = [*options, model, data]
    return entries


def _front_ends(plan: Plan, exp: Path, settings: Settings) -> Plan:
    entries = {"feature_mapping": ["true"] if plan["speech_sets"] and settings.get(Features).feature_mapping else []}
    for stream in plan["streams"]:
        entries[f"feature_mapping_of/{stream}"] = (
            ["true"] if settings.of_stream(stream).get(Features).feature_mapping else []
        )
    for name in plan["audio_sets"]:
        entries[f"audio_of/{name}"] = [*_speech_option(plan, exp, name), *plan[f"data_of/{name}"]]
    for system in plan["vector_systems"]:
        folder = "joined" if system == "gsv" and plan["streams"] else "vectors"
        entries[f"vectors_of/{system}"] = [str(exp / system / folder)]
    return entries


def plan_of(exp: Path, experiment: Experiment) -> Plan:
    settings = read_settings(experiment.layers)
    settings.read_all(Path(experiment.data))
    settings.problems.stop_if_any()
    roles = Roles(Path(experiment.data), experiment.workdir, settings, TrialSource)
    systems = checked_systems(experiment.systems.split(",") if experiment.systems else roles.default_systems())

    plan = _systems(systems, settings) | _sets(roles, [all_systems()[name] for name in systems]) | _data(roles)
    for trials in roles.trial_sets:
        sides = trials.data.name, trials.enrol_data.name
        plan |= _trials(trials.name, trials.trials_file, *sides, _trial_options(trials))
    # A network hears all audio at dev's bandwidth, since an upper band that only some recordings have would mislead it.
    neural = settings.get(Neural)
    network_rate = neural.sample_frequency or USUAL_RATE
    heard_rate = min(usual_rate(roles.trial_sets[0].data), network_rate) if plan["neural_sets"] else None
    if (plan["audio_sets"] or plan["neural_sets"]) and roles.has_only_audio:
        _add_distortions(plan, exp, roles, settings, heard_rate)
    plan |= _front_ends(plan, exp, settings)
    if heard_rate:
        limit = [f"--highest-rate={heard_rate:g}"] if heard_rate < network_rate else []
        plan |= _network(plan, exp, model_name(neural, experiment.workdir), limit)

    plan["centre_set"] = plan["impostor_set"] if plan["streams"] else []
    plan["report_options"] = [f"--description={experiment.data}/description.txt"]
    if not roles.dev:
        plan["report_options"].append("--no-dev")
    if experiment.prepares_data:
        plan["report_options"].append("--across-sessions")
    return plan
