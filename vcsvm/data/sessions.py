"""Whether a list's target trials cross sessions. Within a session, room and microphone are mistaken for the voice."""

import numpy as np

from vcsvm.data.datadir import DataDir
from vcsvm.data.split import session_in_id
from vcsvm.data.trial_set import TrialSet


def stated_sessions(data: DataDir, utterances: list[str]) -> dict[str, str]:
    """An utterance that is its own session says nothing: that is what a folder without sessions gives."""
    named = data.table("utt2session", str)
    sessions = {utterance: named.get(utterance) or session_in_id(utterance) for utterance in utterances}
    return {utterance: session for utterance, session in sessions.items() if session not in ("", utterance)}


def target_sessions(trial_set: TrialSet) -> tuple[float, float]:
    """Return two shares of the target trials: those within one session, and those whose sessions are unknown."""
    trials = trial_set.trials
    of_tests, of_enrolment = [stated_sessions(data, utterances) for data, utterances in trial_set.sides]
    enrolled = []  # The sessions of each model.
    for utterances in trial_set.enrolments:
        enrolled.append({of_enrolment[utterance] for utterance in utterances if utterance in of_enrolment})
    same, unknown = [], []
    for model, test in zip(trials.model[trials.target].tolist(), trials.test[trials.target].tolist(), strict=True):
        session = of_tests.get(trials.tests[test])
        same.append(session in enrolled[model])
        unknown.append(session is None or not enrolled[model])
    return float(np.mean(same)), float(np.mean(unknown))
