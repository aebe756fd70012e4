"""One page of text, tables and figures, as Markdown and as self-contained HTML."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from vcsvm.io.files import write_text
from vcsvm.report.formats import Table, markdown_text

if TYPE_CHECKING:
    import pandas as pd


class Picture(NamedTuple):
    """A plot that has been saved as NAME.png and NAME.pdf."""

    name: str
    caption: str
    width: int
    source: str  # A digest of all that it was drawn from, and of those files.


def write_tsv(path: Path, table: pd.DataFrame, missing: str = "") -> None:
    write_text(path, table.to_csv(sep="\t", index=False, float_format="%.6f", na_rep=missing, lineterminator="\n"))


@dataclass
class Page:
    """Its parts come in this order."""

    title: str
    maker: str
    description: str
    answer: str
    leading: Sequence[Picture]
    notes: Sequence[str]
    tables: Sequence[Table]
    figures: Sequence[Picture]
    settings: Sequence[tuple[str, str]] = field(default_factory=list)
    findings: Sequence[str] = ()  # Sentences on where the errors lie. They follow the answer.
    worst: Mapping[str, Any] | None = None  # The worst trials. They and their figures follow the first two tables.
    error_figures: Sequence[Picture] = ()

    def write(self, markdown: Path, html: Path) -> None:
        """Each table also goes beside them, as NAME.tex."""
        loader = jinja2.PackageLoader("vcsvm.report")
        templates = jinja2.Environment(loader=loader, autoescape=jinja2.select_autoescape(), trim_blocks=True)
        templates.filters["text"] = markdown_text
        templates.filters["png"] = lambda name: base64.b64encode(html.with_name(f"{name}.png").read_bytes()).decode()
        for path in (markdown, html):
            write_text(path, templates.get_template(f"page{path.suffix}").render(vars(self)))
        for table in self.tables:
            write_text(html.with_name(f"{table.name}.tex"), table.latex())
