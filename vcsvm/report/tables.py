"""Which tables a report has, and what it must say beside them."""

import math
import platform
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice
from typing import Any

import vcsvm
from vcsvm.conf.options import as_text
from vcsvm.data.contradictions import contradictions, repeats_of_dev
from vcsvm.data.sessions import target_sessions
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.scores import enrolments_differ
from vcsvm.evaluation.metrics import REJECT, Roc
from vcsvm.report.calibrator import Key
from vcsvm.report.formats import MAX_CONDITIONS, Table, axis_value, number, with_interval
from vcsvm.report.results import FUSION, ResultRow, Results

_NAMES = ["system", "method", "point"]
_PACKAGES = ("numpy", "scipy", "kaldiio", "librosa", "soundfile", "cvxopt", "pandas", "matplotlib")


def _names(row: ResultRow) -> list[str]:
    return [row.key.system, row.key.point.method, row.key.setting + ("" if row.selected else " (pinned)")]


def eer_cell(row: ResultRow) -> str:
    return with_interval(*(row.figures[name] for name in ("eer", "eer_low", "eer_high")))


def _by_set(results: Results, sets: list[TrialSet]) -> list[list[str]]:
    return [_names(rows[0]) + [eer_cell(row) for row in rows] for rows in zip(*map(results.on, sets), strict=True)]


def answer(results: Results) -> str:
    """The best system on dev, in one sentence."""
    if not results.winners:
        return ""
    key = results.winners[0]
    eers = [f"{eer_cell(row)} on {s.name}" for s in results.sets[:2] for row in results.on(s) if row.key == key]
    name = "the fusion" if key.system == FUSION else f"{key.system} {key.label}"
    return f"The best system on {results.sets[0].name} is {name}. Its EER in percent is {', and '.join(eers)}."


def summary(results: Results) -> Table:
    caption = "EER in percent, with its 95% interval from resampling speakers."
    if results.dev:
        caption += " Points were chosen on dev."
    sets = results.sets[:2]
    return Table("eer", "Equal error rates", caption, _NAMES + [s.name for s in sets], _by_set(results, sets))


def _condition_table(results: Results, trial_set: TrialSet) -> Table:
    target, conditions = trial_set.trials.target, dict(islice(trial_set.conditions.items(), MAX_CONDITIONS))

    def cell(row: ResultRow, name: str) -> str:
        mask = conditions[name]
        return number(Roc.of(row.scores[mask], target[mask]).eer()) if len(set(target[mask].tolist())) == 2 else "n/a"

    rows = [_names(row) + [cell(row, name) for name in conditions] for row in results.on(trial_set)]
    title = f"By condition on {trial_set.name}"
    return Table(f"conditions_{trial_set.name}", title, "EER in percent.", _NAMES + list(conditions), rows)


def _set_tables(results: Results, trial_set: TrialSet) -> Iterator[Table]:
    name, costs, rows = trial_set.name, results.costs, []
    for row in results.on(trial_set):
        figures = [number(row.figures[figure], 3) for figure in ("min_dcf", "act_dcf", "min_cllr", "cllr")]
        differences = (results.difference(row, method) for method in ("none", "nap"))
        rows.append(
            _names(row) + figures + [with_interval(*values, sign="+") if values else "" for values in differences]
        )
    caption = (
        f"Normalised costs at Ptarget {costs.p_target:g}, Cmiss {costs.c_miss:g}, Cfa {costs.c_fa:g}, with calibration "
        "trained on dev. The last two columns are paired differences in EER from the same system's none and nap, "
        "with 95% intervals; below zero is better."
    )
    header = [*_NAMES, "min DCF", "actual DCF", "min Cllr", "Cllr", "EER − none", "EER − nap"]
    yield Table(f"costs_{name}", f"Costs and differences on {name}", caption, header, rows)
    if len(trial_set.conditions) > 1:
        yield _condition_table(results, trial_set)


def distortion_table(results: Results, key: Key) -> Table:
    def work() -> dict[str, Any]:
        assert results.scenes
        llrs = results.calibrator.llrs(key, results.scenes.trial_set)
        return vars(results.scenes.table(f"{key.system} {key.label}", llrs >= results.costs.threshold))

    return Table(**results.memo(work, "distortions", key.label, results.sources(key, results.all_sets[0])))


def tables(results: Results) -> Iterator[Table]:
    if results.sets:
        yield summary(results)
    if more := results.sets[2:]:
        rows = _by_set(results, more)
        if any(s.note for s in more):
            rows.append(["note", "", "", *(s.note for s in more)])
        yield Table(
            "eer_more_sets", "More sets", "EER in percent, at the same points.", _NAMES + [s.name for s in more], rows
        )
    for trial_set in results.sets[:2]:
        yield from _set_tables(results, trial_set)
    if results.scenes and results.winners:
        yield distortion_table(results, results.winners[0])
    rows = []
    for s in results.sets:
        silent = max((int((row.scores <= REJECT).sum()) for row in results.on(s)), default=0)
        counts = results.bootstrap(s).speakers, len(s.trials.models), s.trials.target.sum(), (~s.trials.target).sum()
        rows.append([s.name, *(f"{count:,}" for count in (*counts, silent))])
    rows += [
        [s.name, "n/a", f"{len(s.trials.models):,}", *["n/a"] * 3] for s in results.all_sets if not s.trials.labelled
    ]
    caption = "A trial without speech on one side stays in the list, with a score that rejects it."
    yield Table(
        "trials", "Trials", caption, ["set", "speakers", "models", "target", "non-target", "without speech"], rows, 1
    )


def _sweep_notes(results: Results, system: str) -> Iterator[str]:
    tuning = results.tunings[system]
    yield from tuning.dev.index.get("left_out", ())
    edges = [
        f"{method} ({', '.join(axis_value(axis, point.values[axis]) for axis in axes)})"
        for method, point in tuning.selected.items()
        if (axes := tuning.on_edge(method))
    ]
    if edges:
        yield f"{system}: tuned to the edge of the grid, so a wider one may do better: {'; '.join(edges)}."
    for s in results.all_sets:
        counts = {key: results.constant_models(key, s) or 0 for key in results.keys(s) if key.system == system}
        if any(counts.values()):
            worst = max(counts, key=counts.__getitem__)
            yield (
                f"{system}, {s.name}: at {sum(map(bool, counts.values()))} of {len(counts)} points, some models give "
                f"every test the same score; at {worst.point.name}, {counts[worst]} of {len(s.trials.models)} do. "
                "Their enrolment lies among the impostors, and a smaller --impostor-c in svm.conf helps."
            )


def _calibration_notes(results: Results) -> Iterator[str]:
    if not results.dev:
        yield "There is no dev set, so nothing was tuned, and the scores are not calibrated."
    elif enrolments_differ(results.scored_dirs):
        shifts = {key: results.calibrator.shift(key) for key in results.shown_keys if key.system != FUSION}
        if plain := sorted({key.system for key, shift in shifts.items() if not (shift.stretch or shift.shift)}):
            lacking = not results.enrolment_size_scores.keys() >= set(plain)
            cause = (
                "run stage 8, or give --varied"
                if lacking
                else "dev needs models with several target tests, which are non-targets for others"
            )
            yield (
                f"The models differ in their number of enrolment utterances, but the LLRs of {', '.join(plain)} do "
                f"not allow for that: {cause}."
            )
        else:
            for s in results.sets:
                if len(set(s.sizes.tolist()) - {0}) > 1:
                    yield (
                        f"{s.name}: its models differ in size. Its LLRs and a fusion allow for that, so they may do "
                        "better than the EERs and minimum costs of single systems, which are those of the raw scores."
                    )
    if results.scenes:
        yield (
            "The LLRs of the tuned and pinned points allow for each recording's length, noise and room. The EERs and "
            "minimum costs are those of the raw scores, so an actual cost can lie below its minimum."
        )
    unlabelled = [s for s in results.all_sets if not s.trials.labelled]
    for s in unlabelled:
        place = f"{results.path.name}/llr/" if results.dev else "the files that results.tsv names"
        yield f"{s.name}: its {len(s.trials):,} trials have no labels, so no error rates; the scores are in {place}."


def session_note(results: Results) -> str:
    """What is wrong with dev's error rates if its target trials lie within one sitting; else empty."""
    if not results.dev:
        return ""
    same, unknown = target_sessions(results.dev)
    consequence = "Error rates on another day can be several times higher, and more owners will be rejected."
    if same:
        return (
            f"{results.dev.name}: {math.ceil(100 * same)}% of its target trials lie within one session. {consequence}"
        )
    if unknown > 0.5 and not results.across_sessions:
        return (
            f"{results.dev.name}: nothing says which utterances share a session, so each was taken for one of its own. "
            f"If each person was recorded in one sitting, this is no test across sessions. {consequence} "
            "Name the sessions in utt2session, or by folders SPEAKER/SESSION/FILE."
        )
    return ""


def _set_notes(results: Results, trial_set: TrialSet) -> Iterator[str]:
    name, dev = trial_set.name, results.dev
    if trial_set.note and trial_set not in results.sets[2:]:
        yield f"{name}: {trial_set.note}"
    if trial_set.trials.labelled and not trial_set.knows_people:
        yield (
            f"{name}: the labels do not name the people (model2spk or utt2spk would). The overlap check could "
            "miss a speaker who is also in the background, and the intervals join only what target trials link, "
            "so they may be too narrow."
        )
    if silent := max((int((row.scores <= REJECT).sum()) for row in results.on(trial_set)), default=0):
        yield f"{name}: {silent} trials have no speech on one side; they score {REJECT:.0f}, and are rejected."
    if trial_set.as_is:
        for fault in contradictions(trial_set, results.kind):
            yield f"{name}: the list is kept as it is, though {fault.trials.sum()} trials {fault.what}."
    if dev and trial_set is not dev and (how := repeats_of_dev(trial_set, dev, results.kind)):
        yield f"{name}: {how}."


def notes(results: Results) -> Iterator[str]:
    """What a reader must know before trusting the tables."""
    dev, evals = results.dev, results.all_sets[1:]
    if dev and not evals:
        yield "There is no eval set: the best points and the calibration were tuned on the very trials shown."
    if note := session_note(results):
        yield note
    yield from _calibration_notes(results)
    for s in results.all_sets:
        yield from _set_notes(results, s)
    for s in evals:
        if dev and (shared := {*s.model_people, *s.test_people}.intersection(dev.model_people) - {None}):
            yield f"{s.name} shares {len(shared)} speakers with {dev.name}, so it is not independent of the tuning."
    for system in results.tunings:
        yield from _sweep_notes(results, system)
    if len(results.parts) > 1:
        weighted = zip(results.parts, results.calibrator.fusion.calibration.weights, strict=True)
        parts = ", ".join(f"{k.system} {k.point.method} × {w:.3g}" for k, w in weighted)
        yield f"Fusion, trained on dev: {parts}. Its EER and minimum costs there are cross-validated over speakers."
    elif fuse := results.options.fuse:
        yield f"There is no fusion, since this run lacks a part of --fuse={','.join(fuse)}."


def settings(results: Results) -> list[tuple[str, str]]:
    """(heading, options) for each conf file that the results rest on, then the versions."""
    # For each conf file, its different contents, each with the systems that have it.
    contents: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for system, tuning in results.tunings.items():
        confs = tuning.dev.settings | {"report": as_text(results.options)}
        for name, values in confs.items():
            values = values | results.sweeps[system] if name == "sweep" else values
            contents[name][" ".join(map("=".join, values.items()))].append(system)
    listed = []
    for name, variants in contents.items():
        for text, systems in variants.items():
            heading = f"{name}.conf for {', '.join(systems)}" if len(variants) > 1 else f"{name}.conf"
            listed.append((heading, text))
    packages = [
        f"vcsvm {vcsvm.__version__}",
        f"Python {platform.python_version()}",
        *(f"{p} {version(p)}" for p in _PACKAGES),
    ]
    return [*listed, ("versions", ", ".join(packages))]
