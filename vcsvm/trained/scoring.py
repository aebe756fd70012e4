"""A trained system on the trials of a data dir."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import numpy as np
from threadpoolctl import threadpool_limits

from vcsvm.arrays import Array, blocks
from vcsvm.data.datadir import DataDir
from vcsvm.data.trial_set import TrialSet
from vcsvm.evaluation.calibration import rejecting
from vcsvm.progress import Progress
from vcsvm.trained.recordings import Recording, recordings_in
from vcsvm.trained.refusals import Refusal
from vcsvm.trained.system import Represented, System

_AT_ONCE = 256  # Tests, or models with their enrolment.
_DECODED_AT_ONCE = 16


def _represented(
    system: System, data: DataDir, utterances: Sequence[str], threads: int, refused: dict[str, str]
) -> Iterator[tuple[str, Represented]]:
    """Yield the utterances that can be scored. The cause of each refusal goes into `refused`."""

    def represent(recording: Recording) -> Represented | None:
        try:
            return system.represent(recording)
        except Refusal as refusal:
            refused[recording.name] = refusal.cause
            return None

    table = data.required(system.reads)
    ordered = sorted(set(utterances) & table.entries.keys(), key=lambda u: (str(table.entries[u]), u))
    recordings = recordings_in(data, system.reads, ordered)
    if system.reads == "vectors":
        for recording in recordings:
            if represented := represent(recording):
                yield recording.name, represented
        return
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(islice(recordings, _DECODED_AT_ONCE * threads)):
            with threadpool_limits(1):
                results = list(pool.map(represent, batch))
            for recording, represented in zip(batch, results, strict=True):
                if represented:
                    yield recording.name, represented


def score_list(system: System, trial_set: TrialSet, threads: int) -> tuple[Array, int, dict[str, str]]:
    """The LLR of each trial, how many could not be scored, and the cause for each utterance that was refused."""
    refused: dict[str, str] = {}
    trial_set.check_ids(system.reads)
    trials = trial_set.trials
    column = {test: n for n, test in enumerate(trials.tests)}
    enrolled = dict(_represented(system, trial_set.enrol_data, trial_set.sides[1][1], threads, refused))
    enrolments = [[enrolled[u] for u in utterances if u in enrolled] for utterances in trial_set.enrolments]
    usable = np.array([bool(enrolment) for enrolment in enrolments])
    llrs = np.full(len(trials), np.nan)
    if not usable.any():
        return rejecting(llrs, ~np.isnan(llrs)), len(llrs), refused
    models = system.models([enrolment for enrolment in enrolments if enrolment])
    row = np.cumsum(usable) - 1  # Of each usable model in `models`.
    order = np.flatnonzero(usable[trials.model])
    order = order[np.argsort(trials.test[order], kind="stable")]
    trials_of = np.split(order, np.searchsorted(trials.test[order], np.arange(1, len(trials.tests))))
    known = {u: enrolled[u] for u in trials.tests if u in enrolled} if trial_set.enrol_data is trial_set.data else {}
    others = [test for test in column if test not in known]
    tests = chain(known.items(), _represented(system, trial_set.data, others, threads, refused))
    with Progress("tests", len(column)) as progress:
        for part in blocks(len(column), _AT_ONCE):
            if batch := dict(islice(tests, _AT_ONCE)):
                batch_trials = [trials_of[column[test]] for test in batch]
                chosen = np.concatenate(batch_trials)
                test = np.repeat(np.arange(len(batch)), [len(rows) for rows in batch_trials])
                needed, model = np.unique(row[trials.model[chosen]], return_inverse=True)
                if len(needed):
                    llrs[chosen] = system.llrs(models.take(needed), list(batch.values()), model, test)
            progress.update(part.stop)
    return rejecting(llrs, ~np.isnan(llrs)), int(np.isnan(llrs).sum()), refused
