"""The files of a report but for its figures and pages: tables, and calibrated scores."""

from itertools import product
from pathlib import Path
from typing import Any

from vcsvm.data.trial_set import TrialSet
from vcsvm.io.files import write_json, write_text
from vcsvm.io.output import checksum
from vcsvm.io.trials import write_scores
from vcsvm.report import tables
from vcsvm.report.calibrator import Key
from vcsvm.report.error_tables import speaker_table, worst_trials, write_error_tables
from vcsvm.report.errors import Errors, best_rows
from vcsvm.report.formats import OPENING_DET, PLOTTED_AXES, spreadsheet_text
from vcsvm.report.page import write_tsv
from vcsvm.report.results import FUSION, Results
from vcsvm.report.scenes import CALIBRATIONS


def _write_llrs(results: Results, key: Key, trial_set: TrialSet, folder: Path) -> None:
    """The earlier report's file is copied, if it is still what that report made from the same sources."""
    name = results.llr_file(key, trial_set)
    file, earlier = folder / name, results.path / name
    file.parent.mkdir(exist_ok=True)

    def write() -> str:
        write_scores(file, trial_set.trials, results.calibrator.llrs(key, trial_set), labelled=True)
        return checksum(file.read_bytes())

    file.unlink(missing_ok=True)
    expected = results.memo(write, "llrs", name, results.sources(key, trial_set))
    if file.exists():
        return
    if earlier.is_file() and checksum(content := earlier.read_bytes()) == expected:
        write_text(file, content)
    else:
        write()


def _write_data(results: Results, folder: Path) -> None:
    write_tsv(folder / "results.tsv", results.table)
    if results.shown:
        conditions = results.conditions.assign(condition=results.conditions["condition"].map(spreadsheet_text))
        write_tsv(folder / "conditions.tsv", conditions, "n/a")
    if len(results.differences):
        write_tsv(folder / "differences.tsv", results.differences)
    for trial_set, key in product(results.all_sets, results.shown_keys):
        if results.dev:
            _write_llrs(results, key, trial_set, folder)
        if key.system == FUSION:
            (folder / "fusion").mkdir(exist_ok=True)
            write_scores(folder / "fusion" / trial_set.name, trial_set.trials, results.scored(key, trial_set)[0])
    if results.scenes:
        for key in results.shown_keys:
            results.calibrator.scene_calibration(key)
        write_json(folder / CALIBRATIONS, results.scenes.fitted)


def _leading(results: Results) -> list[list[str]]:
    """For the best system's DET curve, and for its sweep, the names of figures that would do, the best first."""
    systems = [key.system for key in results.winners] or list(results.tunings)
    dets = [OPENING_DET]
    if results.main_set is not None:
        dets.append(f"det_{results.main_set.name}")
        dets += [f"det_{system}_{results.main_set.name}" for system in systems]
    return [dets, [f"{axis}_{system}" for system in systems for axis in PLOTTED_AXES]]


def write_tables(results: Results, folder: Path) -> dict[str, Any]:
    """Returns what the pages need."""
    _write_data(results, folder)
    all_tables = list(tables.tables(results))
    notes = list(tables.notes(results))
    answer = tables.answer(results)
    content: dict[str, Any] = {
        "answer": answer,
        "notes": notes,
        "settings": tables.settings(results),
        "leading": _leading(results),
    }
    findings: list[str] = []
    if all_errors := [Errors(row) for row in best_rows(results)]:
        write_error_tables(all_errors, folder)
        findings = [sentence for errors in all_errors[:2] for sentence in errors.sentences]
        content |= {"findings": findings, "worst": worst_trials(all_errors[:2][-1])}
        if (speakers := speaker_table(all_errors[:2])).rows:
            all_tables.insert(1, speakers)
    remarks = filter(None, [answer, *findings, results.description, *notes])
    write_text(folder / "summary.txt", "\n".join([all_tables[0].caption, "", all_tables[0].text(), *remarks]) + "\n")
    return content | {"tables": [*map(vars, all_tables)]}
