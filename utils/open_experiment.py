#!/usr/bin/env python3
"""For utils/experiment.sh: name the sets and the systems as bash variables, once the stages left out are up to date."""

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import _environment  # noqa: F401
from _distortions import add_distortions
from _earlier_stages import EarlierStages
from _upgrade import adopt_points, upgrade

from vcsvm.conf.schema import Features, Run
from vcsvm.conf.settings import Settings
from vcsvm.data.roles import Roles
from vcsvm.data.trial_source import TrialSource
from vcsvm.errors import run_program
from vcsvm.experiment import FORMAT, Experiment, assignments
from vcsvm.io.reuse import copy_shared_files
from vcsvm.step import Step, read_settings
from vcsvm.systems import all_systems, checked_systems


def names(roles: Roles[TrialSource], systems: list[str], settings: Settings) -> dict[str, list[str]]:
    declared = {name: all_systems()[name] for name in systems}
    kinds = {system.reads for system in declared.values()}
    spoken = roles.needed_by("speech") if "speech" in kinds else []
    return {
        "systems": systems,
        "vector_systems": [name for name, system in declared.items() if system.has_vectors],
        "factor_systems": [name for name, system in declared.items() if system.extractor],
        "feature_mapping": [str(bool(spoken) and settings.get(Features).feature_mapping).lower()],
        "streams": list(settings.get(Run).streams) * ("gsv" in systems),
        "ubm_set": [roles.ubm.name],
        "subspace_set": [roles.subspace.name],
        "impostor_set": [roles.impostors.name],
        "cohort_set": [roles.cohort.name],
        "dev_set": [roles.dev.name] if roles.dev else [],
        "untrained": ["--untrained"] * roles.untrained,
        "eval_sets": [trial_set.name for trial_set in roles.evals],
        "audio_sets": [data.name for data in spoken if "feats" not in data.scps],
        "feature_sets": [data.name for data in spoken if "feats" in data.scps],
        "speech_sets": [data.name for data in roles.scored if spoken],
        "embedding_sets": [data.name for data in roles.scored if "vectors" in kinds],
    }


def places(roles: Roles[TrialSource]) -> dict[str, dict[str, Any]]:
    """What `locate` sets for each set."""
    found: dict[str, dict[str, Any]] = {
        data.name: {
            "dir": data.path,
            "dir_opts": [f"--root={data.root}", *(f"--scp={scp}" for scp in data.given_scps)],
            "speech": "",
        }
        for data in roles.needed_by("speech")
    }
    for s in roles.trial_sets:
        if s.enrol_data.given_scps and not s.model2utt_file:
            found[s.enrol_data.name]["dir_opts"].append(f"--models-of={s.trials_file}")
        options = {"model2utt": s.model2utt_file, "columns": ",".join(s.columns), "note": s.note}
        options["conditions"] = ",".join(s.condition_names)
        own = [f"--{name}={value}" for name, value in options.items() if value] + ["--as-is"] * s.as_is
        sides = {"trials": s.trials_file, "tests": s.data.name, "enroll": s.enrol_data.name}
        found[s.name] = found.get(s.name, {}) | sides | {"trial_opts": own}
    return found


def stream_values(settings: Settings, name: str) -> dict[str, Any]:
    return {
        "stream_opts": [f"--conf={folder}" for folder in settings.stream_folders(name)],
        "stream_mapping": settings.of_stream(name).get(Features).feature_mapping,
    }


def case(values: dict[str, dict[str, Any]]) -> str:
    return " ".join(["case $1 in", *(f"{name}) {assignments(own)} ;;" for name, own in values.items()), "esac"])


def main() -> None:
    exp, stage, stop_stage = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    experiment = Experiment(**json.loads(os.environ["VCSVM_EXPERIMENT"]))
    if stage == 0 and experiment.prepares_data:
        experiment.prepared = experiment.preparation()
    remembered = Experiment.read(exp)
    if stop_stage > 0:
        if stage > 1 and remembered.data != experiment.data:  # Stage 1 has not seen this data.
            check = Step.named("check_data")
            words = [f"--root={experiment.workdir}", *(f"--conf={layer}" for layer in experiment.layers[1:])]
            with redirect_stdout(sys.stderr):
                check(check.parse([*words, f"--systems={experiment.systems}", experiment.data])).run()
        settings = read_settings(experiment.layers)
        settings.read_all(Path(experiment.data))
        settings.problems.stop_if_any()
        roles = Roles(Path(experiment.data), experiment.workdir, settings, TrialSource)
        systems = checked_systems(experiment.systems.split(",") if experiment.systems else roles.default_systems())
        sets, located = names(roles, systems, settings), places(roles)
        arguments = add_distortions(exp, roles, settings, sets, located)
        streams = {name: stream_values(settings, name) for name in sets["streams"]}
        reuse = [word for word in sys.argv[4:] if word.startswith("--reuse=")]
        earlier = EarlierStages(exp, experiment, sets, located, streams, arguments, reuse)
        if experiment.vcsvm_format == 1:
            upgrade(exp, earlier)
        elif experiment.vcsvm_format == 2:
            copy_shared_files(exp)
            adopt_points(exp)
        experiment.vcsvm_format = FORMAT
        with redirect_stdout(sys.stderr):
            earlier.require(stage, stop_stage)
        print(assignments({name: " ".join(words) for name, words in sets.items()}))
        print(assignments(arguments))
        print(f"locate() {{ {case(located)}; }}")
        print(f'locate_stream() {{ {case(streams)}; stream_opts=("${{opts[@]}}" "${{stream_opts[@]}}"); }}')
    if stop_stage > 0 or experiment.prepares_data or not remembered.data:
        experiment.write(exp)


if __name__ == "__main__":
    run_program(main)
