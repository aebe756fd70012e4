#!/usr/bin/env python3
"""Write the recipe's RESULTS.md from finished experiments: a verdict on each claim, and the best systems.

Folds with the same settings are pooled, and an experiment on embeddings tests the claims on short vectors. Any other
has its own page and the figures that open it copied to OUTPUT/results/NAME, where NAME is that of its directory.
"""

import argparse
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import _environment  # noqa: F401
from librispeech_claims import CLAIMS, EQUAL, MARGIN, WEIGHTED, Claim, Verdict, verdicts
from librispeech_evidence import Evidence, MissingError, bodies, fold_of

from vcsvm.comparison.runs import Run
from vcsvm.errors import UserError, run_program
from vcsvm.io.files import write_text
from vcsvm.report.formats import Table, markdown_text, number, title_tag, with_interval
from vcsvm.report.panels import BANDS
from vcsvm.report.style import save_figure
from vcsvm.report.sweeps import SweepFigures
from vcsvm.report.tables import eer_cell

RULES = f"""
A claim is measured as a paired difference in EER that should be below zero. It **holds** if its 95% interval is
wholly below zero, and **fails** if that is wholly above. Otherwise there is **no difference** if the interval lies
within a margin of {MARGIN:.0%} of the EER, which is what another seed can move, and it is **undecided** if not.
Intervals come from resampling the tested speakers. They are not widened for the number of claims.
"""
Found = dict[str, dict[Claim, Verdict]]  # By the name of the evidence.


def _table(header: list[str], rows: list[list[str]], text_columns: int) -> str:
    return Table("", "", "", header, rows, text_columns).markdown()


def _pictures(page: str) -> set[str]:
    return set(re.findall(r"^!\[[^]]*\]\(([^)]+\.png)\)$", page, re.MULTILINE))


def replace_page(path: Path, page: str) -> None:
    """The figures that only the old page showed go with it."""
    for name in _pictures(path.read_text()) - _pictures(page) if path.exists() else ():
        (path.parent / name).unlink(missing_ok=True)
    write_text(path, page)


def overview(all_evidence: list[Evidence], found: Found) -> Iterator[str]:
    claims = [claim for claim in CLAIMS if any(claim in own for own in found.values())]
    rows = [[claim.text, *(own[claim].word if claim in own else "" for own in found.values())] for claim in claims]
    yield _table(["claim", *found], rows, len(found) + 1)
    counts = Counter(verdict.word for own in found.values() for verdict in own.values())
    yield f"Of these {counts.total()} verdicts, {counts['undecided']} are undecided.{RULES}"
    rows = [[e.name, e.description, str(len(e.folds)), str(e.speakers)] for e in all_evidence]
    yield "The papers' settings are those of `conf/paper`. Points were chosen on each fold's own `dev`.\n"
    yield _table(["column", "data", "folds", "speakers tested"], rows, 2)


def curves(evidence: Evidence, output: Path) -> Iterator[str]:
    """Karam's figure 4, or for embeddings his figure 3."""
    system = "gsv" if evidence.short == "factors" else evidence.short
    with suppress(MissingError):
        points = [point for method in ("none", "nap", EQUAL, WEIGHTED) for point in evidence.grid(system, method)]
        title = f"{evidence.name}: {system}, dev{title_tag(evidence.description)}"
        if draw := SweepFigures(points, partial(evidence.on_dev, system), {}, title).against_xi():
            name = "results/xi_" + re.sub(r"\W+", "_", evidence.name).strip("_") + ".png"
            save_figure(draw(), output / name)
            yield f"![EER against ξ]({name})\n"


def measures(all_evidence: list[Evidence], found: Found) -> Iterator[str]:
    yield "## The measures\n"
    yield "EERs are in percent. Beside `undecided` is about how many speakers would decide a difference of that size.\n"
    for claim in CLAIMS:
        rows = [
            [
                e.name,
                v.word + (f" ({float(f'{e.speakers * v.shortfall:.2g}'):,.0f})" if v.word == "undecided" else ""),
                f"{number(v.first)} − {number(v.second)}",
                with_interval(v.first - v.second, v.low, v.high, "+"),
                number(v.margin),
            ]
            for e in all_evidence
            if (v := found[e.name].get(claim))
        ]
        if rows:
            yield f"**{claim.text}** ({claim.source}): {markdown_text(claim.measure)}.\n"
            yield _table(["evidence", "verdict", "sides", "difference", "margin"], rows, 2)


def best_systems(run: Run, output: Path) -> Iterator[str]:
    results, folder, sets = run.results, output / "results" / run.name, run.results.sets[:2]
    page = re.sub(r"(?ms)^## More figures$.*?(?=^## )", "", (results.path / "RESULTS.md").read_text())
    folder.mkdir(exist_ok=True)
    for name in _pictures(page):
        shutil.copyfile(results.path / name, folder / name)
    replace_page(folder / "RESULTS.md", page)
    rows = [
        [own[0].key.system, own[0].label, *map(eer_cell, own)] for own in zip(*map(results.best, sets), strict=True)
    ]
    yield f"## The best systems: {markdown_text(run.name)}\n"
    yield f"{markdown_text(results.description)}\n[All tables and settings](results/{run.name}/RESULTS.md).\n"
    yield _table(["system", "best method on dev", *(s.name for s in sets)], rows, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", type=Path, nargs="+", metavar="EXP")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args()
    runs = [Run(path, path.name) for path in dict.fromkeys(exp.resolve() for exp in options.experiments)]
    plain = [run for run in runs if not fold_of(run) and "vectors" not in run.results.tunings]
    for name in (name for name, count in Counter(run.name for run in plain).items() if count > 1):
        raise UserError(f"several experiments are called {name}, and would share results/{name}; rename one")
    all_evidence = bodies(runs)
    found = {evidence.name: dict(verdicts(evidence)) for evidence in all_evidence}
    (options.output / "results").mkdir(parents=True, exist_ok=True)
    page = ["# Results on LibriSpeech\n", "<!-- Generated by local/publish_results.py. -->\n"]
    page += overview(all_evidence, found)
    page += [
        "## The EER against ξ\n",
        f"{BANDS}\n",
        *(line for e in all_evidence for line in curves(e, options.output)),
    ]
    page += measures(all_evidence, found)
    page += [line for run in plain for line in best_systems(run, options.output)]
    replace_page(options.output / "RESULTS.md", "\n".join(page))


if __name__ == "__main__":
    run_program(main)
