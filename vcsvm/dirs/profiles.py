"""The profiles of the recordings behind a score dir, which are found by following the stamps back."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.options import from_text
from vcsvm.conf.schema import Map
from vcsvm.dirs.data import InputDir, moved
from vcsvm.dirs.frames import centre_file
from vcsvm.dirs.models import UBM_FILE
from vcsvm.dirs.scores import ScoreDir, sides_of
from vcsvm.errors import UserError
from vcsvm.evaluation.conditions import Profiles, trial_conditions
from vcsvm.io.ark import read_matrix
from vcsvm.io.dubm import read_dubm
from vcsvm.io.files import digest
from vcsvm.io.output import identity, read_stamp

# The argument that leads one step back towards the audio.
_EARLIER = {"join_vectors": "vectors", "extract_vectors": "feats", "compute_vad": "feats", "make_mfcc": "speech"}


def _one_back(folder: InputDir, start: InputDir) -> InputDir:
    argument = _EARLIER.get(folder.about.get("step", ""))
    if not argument or not folder.about["arguments"].get(argument):
        raise UserError(f"{start.path}: does not come from supervectors of what steps/detect_speech.py found")
    return folder.made_from(argument)


def supervectors_behind(vectors: InputDir) -> InputDir:
    """The directory of the supervectors that these vectors were made from. With streams, that of the first."""
    folder = vectors
    while "counts.scp" not in folder.stamp.get("files", ()):
        folder = _one_back(folder, vectors)
    return folder


def _speech_behind(supervectors: InputDir) -> InputDir:
    folder = supervectors
    while folder.about.get("step") != "detect_speech":
        folder = _one_back(folder, supervectors)
    return folder


def audio_behind(vectors: InputDir) -> InputDir:
    """The data dir that steps/make_mfcc.py was given."""
    folder = vectors
    while folder.about.get("step") != "make_mfcc":
        folder = _one_back(folder, vectors)
    given = folder.about["arguments"]
    return InputDir(folder.made_from("data").path, given["root"], [*map(Path, given["scp"])])


def profile_inputs(scores: ScoreDir) -> str:
    """A digest of all that the conditions of its trials depend on. The supervectors stand for their speech too."""
    sides = [InputDir(Path(folder), scores.arguments["root"]) for folder in dict.fromkeys(sides_of(scores.arguments))]
    return digest([scores.index["pairs"], [identity(supervectors_behind(side).stamp) for side in sides]])


def check_conditions(folder: Path, dirs: Iterable[ScoreDir]) -> None:
    """`folder` must be what steps/compare_recordings.py wrote for the trials of these score dirs."""
    compared = read_stamp(folder).get("inputs", {})
    for scores in dirs:
        if compared.get(scores.name) != profile_inputs(scores):
            raise UserError(
                f"--quality {folder}: lacks the present trials of {scores.path}; give that to "
                "steps/compare_recordings.py. With run.sh, go back to --stage 8"
            )


def _profiles(vectors: InputDir, utterances: Sequence[str]) -> tuple[dict[str, int], Profiles]:
    """The row of each utterance that has speech, and the profiles in those rows. Row 0 stands in for the others."""
    supervectors = supervectors_behind(vectors)
    entries, counts = supervectors.stored("vector.scp"), supervectors.stored("counts.scp")
    spoken = [utterance for utterance in utterances if utterance in entries] or [min(entries)]
    quality = read_matrix(_speech_behind(supervectors).stored("quality.scp"), spoken, "")
    ubm = Path(moved(supervectors.about["arguments"]["model"], supervectors.about, supervectors.path), UBM_FILE)
    weights = read_dubm(centre_file(ubm, from_text(Map, supervectors.settings["map"]))).weights
    rows = {utterance: row for row, utterance in enumerate(spoken)}
    return rows, Profiles.of(quality, read_matrix(entries, spoken, ""), read_matrix(counts, spoken, ""), weights)


def conditions_of(scores: ScoreDir) -> Array:
    """(trials, conditions). The row of a trial without speech means nothing."""
    trial_set, trials = scores.trial_set, scores.trial_set.trials
    (test_dir, tested), (enrol_dir, enrolled) = trial_set.sides
    assert isinstance(test_dir, InputDir) and isinstance(enrol_dir, InputDir)
    rows, profiles = _profiles(enrol_dir, enrolled)
    groups = [np.array([rows[u] for u in utterances if u in rows] or [0]) for utterances in trial_set.enrolments]
    models = profiles.averaged(groups)
    rows, tests = _profiles(test_dir, tested)
    return trial_conditions(models, tests, trials.model, np.array([rows.get(u, 0) for u in tested])[trials.test])
