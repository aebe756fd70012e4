"""For open_experiment.py: what augment.conf and speech.conf add to a run on audio."""

from pathlib import Path
from typing import Any

from vcsvm.conf.schema import Augment, Mfcc, Speech
from vcsvm.conf.settings import Settings
from vcsvm.data.roles import Roles
from vcsvm.data.trial_source import TrialSource
from vcsvm.errors import UserError

AUGMENTED, SPEECH = "augmented", "speech"  # Folders of the experiment.


def _rate_options(settings: Settings, streams: list[str]) -> list[str]:
    """Distorted audio is written at the highest rate that a front end reads."""
    rates = [own.get(Mfcc).sample_frequency for own in (settings, *map(settings.of_stream, streams))]
    return [f"--sample-frequency={max(rates):g}"] if max(rates) > rates[0] else []


def _scene_arguments(dev: TrialSource, located: dict[str, dict[str, Any]]) -> list[str]:
    words = [*located[dev.data.name]["dir_opts"], *located[dev.name]["trial_opts"]]
    if (enrol := dev.enrol_data) is not dev.data:
        words += [f"--enroll={enrol.path}", f"--enroll-root={enrol.root}"]
        words += [f"--enroll-scp={scp}" for scp in enrol.given_scps]
    return [*words, str(dev.data.path), str(dev.trials_file)]


def add_distortions(
    exp: Path, roles: Roles[TrialSource], settings: Settings, sets: dict[str, list[str]], located: dict[str, Any]
) -> dict[str, list[str]]:
    """Change run.sh's `sets`, and where they are `located`. Returns its augment_args and scene_args."""
    arguments: dict[str, list[str]] = {"augment_args": [], "scene_args": []}
    sets |= {"augmented_set": [], "scene_set": []}
    if not sets["audio_sets"] or not roles.has_only_audio:
        return arguments
    detects, rate = settings.get(Speech).detect, _rate_options(settings, sets["streams"])

    if roles.dev and detects and settings.get(Augment).scenes:
        name = f"{roles.dev.name}_scenes"
        if name in located:
            raise UserError(f"sets.conf: {name} is the name of dev in simulated scenes; call your set otherwise")
        arguments["scene_args"] = rate + _scene_arguments(roles.dev, located)
        folder = exp / AUGMENTED / name
        located[name] = {"dir": folder, "dir_opts": [], "trials": folder / "trials", "trial_opts": []}
        located[name] |= {"tests": name, "enroll": name, "speech": ""}
        for role in ("scene_set", "audio_sets", "speech_sets"):
            sets[role].append(name)

    if copies := roles.copies:
        name, place = roles.subspace.name, located[roles.subspace.name]
        arguments["augment_args"] = [*rate, f"--max-copies={copies}", *place["dir_opts"], str(place["dir"])]
        place |= {"dir": exp / AUGMENTED / name, "dir_opts": []}
        sets["augmented_set"].append(name)

    for name in sets["audio_sets"] if detects else ():
        located[name]["speech"] = str(exp / SPEECH / name)
    return arguments
