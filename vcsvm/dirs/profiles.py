"""The profiles of the recordings behind a score dir, which are found by following the stamps back."""

from collections.abc import Sequence
from contextlib import suppress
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
_EARLIER = {
    "join_vectors": "vectors",
    "extract_vectors": "feats",
    "compute_vad": "feats",
    "make_mfcc": "speech",
    "extract_embeddings": "speech",
}


def _one_back(folder: InputDir, start: InputDir) -> InputDir:
    argument = _EARLIER.get(folder.about.get("step", ""))
    if not argument or not folder.about["arguments"].get(argument):
        raise UserError(f"{start.path}: does not come from vectors of what steps/detect_speech.py found")
    return folder.made_from(argument)


def _has_embeddings(folder: InputDir) -> bool:
    return folder.about.get("step") == "extract_embeddings"


def first_vectors_behind(vectors: InputDir) -> InputDir:
    """The directory of the supervectors or the embeddings that these vectors come from. With streams, the first's."""
    folder = vectors
    while "counts.scp" not in folder.stamp.get("files", ()) and not _has_embeddings(folder):
        folder = _one_back(folder, vectors)
    return folder


def _speech_behind(vectors: InputDir) -> InputDir:
    folder = vectors
    while folder.about.get("step") != "detect_speech":
        folder = _one_back(folder, vectors)
    return folder


def audio_behind(vectors: InputDir) -> InputDir:
    """The data dir that steps/make_mfcc.py or steps/extract_embeddings.py was given."""
    folder = vectors
    while folder.about.get("step") != "make_mfcc" and not _has_embeddings(folder):
        folder = _one_back(folder, vectors)
    given = folder.about["arguments"]
    return InputDir(folder.made_from("data").path, given["root"], [*map(Path, given["scp"])])


def profile_inputs(scores: ScoreDir) -> str:
    """A digest of all that the conditions of its trials depend on. The vectors stand for their speech too."""
    sides = [InputDir(Path(folder), scores.arguments["root"]) for folder in dict.fromkeys(sides_of(scores.arguments))]
    return digest([scores.index["pairs"], [identity(first_vectors_behind(side).stamp) for side in sides]])


def compared_among(folder: Path, dirs: Sequence[ScoreDir]) -> ScoreDir:
    """`dirs` are those of all systems on one set. Returns one that steps/compare_recordings.py made `folder` from."""
    compared = read_stamp(folder).get("inputs", {})
    for scores in dirs:
        with suppress(UserError):  # It has a user's own vectors.
            if compared.get(scores.name) == profile_inputs(scores):
                return scores
    raise UserError(
        f"--quality {folder}: lacks the present trials of {dirs[0].path}; give that to "
        "steps/compare_recordings.py. With run.sh, go back to --stage 8"
    )


def check_conditions(folder: Path, dirs: Sequence[ScoreDir]) -> None:
    """`folder` must be what steps/compare_recordings.py wrote for the trials of these score dirs."""
    for name in dict.fromkeys(scores.name for scores in dirs):
        compared_among(folder, [scores for scores in dirs if scores.name == name])


def _profiles(vectors: InputDir, utterances: Sequence[str]) -> tuple[dict[str, int], Profiles]:
    """The row of each utterance that has speech, and the profiles in those rows. Row 0 stands in for the others."""
    first = first_vectors_behind(vectors)
    entries = first.stored("vector.scp")
    spoken = [utterance for utterance in utterances if utterance in entries] or [min(entries)]
    rows = {utterance: row for row, utterance in enumerate(spoken)}
    quality = read_matrix(_speech_behind(first).stored("quality.scp"), spoken, "")
    if _has_embeddings(first):
        return rows, Profiles.without_supervectors(quality)
    ubm = Path(moved(first.about["arguments"]["model"], first.about, first.path), UBM_FILE)
    weights = read_dubm(centre_file(ubm, from_text(Map, first.settings["map"]))).weights
    counts = read_matrix(first.stored("counts.scp"), spoken, "")
    return rows, Profiles.of(quality, read_matrix(entries, spoken, ""), counts, weights)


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
