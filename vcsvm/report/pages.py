"""The files of a report: tables, calibrated scores, figures and pages."""

import base64
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import jinja2
import pandas as pd

from vcsvm.io.files import write_text
from vcsvm.io.trials import write_scores
from vcsvm.report import tables
from vcsvm.report.formats import markdown_text, spreadsheet_text
from vcsvm.report.results import FUSION, Results


def _write_tsv(path: Path, table: pd.DataFrame, missing: str = "") -> None:
    write_text(path, table.to_csv(sep="\t", index=False, float_format="%.6f", na_rep=missing, lineterminator="\n"))


def _write_data(results: Results, folder: Path) -> None:
    _write_tsv(folder / "results.tsv", results.table)
    if results.shown:
        conditions = results.conditions.assign(condition=results.conditions["condition"].map(spreadsheet_text))
        _write_tsv(folder / "conditions.tsv", conditions, "n/a")
    if len(results.differences):
        _write_tsv(folder / "differences.tsv", results.differences)
    shown = {(row.key, row.trial_set.name): (row.scores, row.llrs) for row in results.shown}
    for trial_set, key in product(results.all_sets, results.shown_keys):
        scores, llrs = shown.get((key, trial_set.name)) or results.scored(key, trial_set)
        if llrs is not None:
            (folder / "llr").mkdir(exist_ok=True)
            write_scores(folder / results.llr_file(key, trial_set), trial_set.trials, llrs, labelled=True)
        if key.system == FUSION:
            (folder / "fusion").mkdir(exist_ok=True)
            write_scores(folder / "fusion" / trial_set.name, trial_set.trials, scores)


def _write_figures(results: Results, folder: Path) -> Iterator[dict[str, object]]:
    from vcsvm.report.figures import plots  # Loads matplotlib.
    from vcsvm.report.style import save_figure

    for name, caption, figure in plots(results, results.description):
        if figure is not None:
            save_figure(figure, folder / f"{name}.png", folder / f"{name}.pdf")
            png = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
            yield {"name": name, "caption": caption, "png": png, "width": round(110 * figure.get_figwidth())}


def write_pages(results: Results, folder: Path) -> None:
    _write_data(results, folder)
    figures, description = list(_write_figures(results, folder) if results.options.figures else ()), results.description
    all_tables, notes = list(tables.tables(results)), list(tables.notes(results))
    for table in all_tables:
        write_text(folder / f"{table.name}.tex", table.latex())
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("vcsvm.report"), autoescape=jinja2.select_autoescape(), trim_blocks=True
    )
    pages.filters["text"] = markdown_text
    content = {"description": description, "notes": notes, "tables": all_tables, "figures": figures}
    for name in ("RESULTS.md", "report.html"):
        write_text(folder / name, pages.get_template(name).render(content, settings=tables.settings(results)))
    lines = [all_tables[0].caption, "", all_tables[0].text(), *filter(None, [description, *notes])]
    write_text(folder / "summary.txt", "\n".join(lines) + "\n")
