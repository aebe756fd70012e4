"""The files of a report: tables, calibrated scores, figures and pages."""

from itertools import product
from pathlib import Path

from vcsvm.io.files import write_text
from vcsvm.io.trials import write_scores
from vcsvm.report import tables
from vcsvm.report.formats import spreadsheet_text
from vcsvm.report.page import Page, Picture, save_plots, write_tsv
from vcsvm.report.results import FUSION, Results


def _write_data(results: Results, folder: Path) -> None:
    write_tsv(folder / "results.tsv", results.table)
    if results.shown:
        conditions = results.conditions.assign(condition=results.conditions["condition"].map(spreadsheet_text))
        write_tsv(folder / "conditions.tsv", conditions, "n/a")
    if len(results.differences):
        write_tsv(folder / "differences.tsv", results.differences)
    shown = {(row.key, row.trial_set.name): (row.scores, row.llrs) for row in results.shown}
    for trial_set, key in product(results.all_sets, results.shown_keys):
        scores, llrs = shown.get((key, trial_set.name)) or results.scored(key, trial_set)
        if llrs is not None:
            (folder / "llr").mkdir(exist_ok=True)
            write_scores(folder / results.llr_file(key, trial_set), trial_set.trials, llrs, labelled=True)
        if key.system == FUSION:
            (folder / "fusion").mkdir(exist_ok=True)
            write_scores(folder / "fusion" / trial_set.name, trial_set.trials, scores)


def _write_figures(results: Results, folder: Path) -> tuple[list[Picture], list[Picture]]:
    """Returns those that open the page, and the others."""
    from vcsvm.report.figures import leading, plots  # Loads matplotlib.

    pictures = {picture.name: picture for picture in save_plots(plots(results, results.description), folder)}
    return [pictures.pop(name) for name in leading(results, pictures)], list(pictures.values())


def write_report_dir(results: Results, folder: Path) -> None:
    _write_data(results, folder)
    first, others = _write_figures(results, folder) if results.options.figures else ([], [])
    all_tables, notes, answer = list(tables.tables(results)), list(tables.notes(results)), tables.answer(results)
    head = "Speaker verification results", "stage 9 of run.sh", results.description, answer
    page = Page(*head, first, notes, all_tables, others, tables.settings(results))
    page.write(folder / "RESULTS.md", folder / "report.html")
    lines = [all_tables[0].caption, "", all_tables[0].text(), *filter(None, [answer, results.description, *notes])]
    write_text(folder / "summary.txt", "\n".join(lines) + "\n")
