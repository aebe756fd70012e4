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
    """Those that have speech and can be judged. The causes for the others that have speech go into `refused`."""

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
        yield from ((recording.name, own) for recording in recordings if (own := represent(recording)))
        return
    with ThreadPoolExecutor(threads) as pool:
        while some := list(islice(recordings, _DECODED_AT_ONCE * threads)):
            with threadpool_limits(1):
                found = list(pool.map(represent, some))
            yield from ((recording.name, own) for recording, own in zip(some, found, strict=True) if own)


def score_list(system: System, trial_set: TrialSet, threads: int) -> tuple[Array, int, dict[str, str]]:
    """The LLR of each trial, how many could not be scored, and the cause for each utterance that was refused."""
    refused: dict[str, str] = {}
    trial_set.check_ids(system.reads)
    trials, column = trial_set.trials, {test: n for n, test in enumerate(trial_set.trials.tests)}
    enrolled = dict(_represented(system, trial_set.enrol_data, trial_set.sides[1][1], threads, refused))
    enrolments = [[enrolled[u] for u in own if u in enrolled] for own in trial_set.enrolments]
    usable, llrs = np.array([bool(own) for own in enrolments]), np.full(len(trials), np.nan)
    if not usable.any():
        return rejecting(llrs, ~np.isnan(llrs)), len(llrs), refused
    models, row = system.models([own for own in enrolments if own]), np.cumsum(usable) - 1
    order = np.flatnonzero(usable[trials.model])
    order = order[np.argsort(trials.test[order], kind="stable")]
    trials_of = np.split(order, np.searchsorted(trials.test[order], np.arange(1, len(trials.tests))))
    known = {u: enrolled[u] for u in trials.tests if u in enrolled} if trial_set.enrol_data is trial_set.data else {}
    others = [test for test in column if test not in known]
    tests = chain(known.items(), _represented(system, trial_set.data, others, threads, refused))
    with Progress("tests", len(column)) as progress:
        for part in blocks(len(column), _AT_ONCE):
            if some := dict(islice(tests, _AT_ONCE)):
                own = [trials_of[column[test]] for test in some]
                chosen, test = np.concatenate(own), np.repeat(np.arange(len(own)), [len(rows) for rows in own])
                needed, model = np.unique(row[trials.model[chosen]], return_inverse=True)
                if len(needed):
                    llrs[chosen] = system.llrs(models.take(needed), list(some.values()), model, test)
            progress.update(part.stop)
    return rejecting(llrs, ~np.isnan(llrs)), int(np.isnan(llrs).sum()), refused
