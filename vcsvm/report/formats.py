"""A table as text, Markdown and LaTeX. Whatever a cell holds stays text."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

MAX_CONDITIONS = 12  # In one plot or printed table. conditions.tsv has them all.
AXIS_NAMES = {"xi": "ξ", "gamma": "γ", "alpha": "α", "lda": "LDA", "c": "C", "impostor_c": "impostor C"}
PLOTTED_AXES = "xi", "corank", "gamma", "c", "impostor_c"
OPENING_DET = "det"  # The name of the figure that opens a report.
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "ξ": r"$\xi$",
    "γ": r"$\gamma$",
    "α": r"$\alpha$",
    "∞": r"$\infty$",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
}


def axis_value(axis: str, value: str) -> str:
    if axis == "score_norm":
        return "no norm" if value == "none" else f"{value.upper()}-norm"
    return f"{AXIS_NAMES.get(axis, axis)} {value.replace('inf', '∞')}"


def title_tag(description: str) -> str:
    """A figure travels without its report, so its title says what the `description` calls simulated."""
    simulated = re.search(r"simulated \w+", description.lower())
    return f" ({simulated[0]})" if simulated else ""


def markdown_text(text: str) -> str:
    text = re.sub(r"([\\`*|$]|\](?=\()|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from taking a cell for a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text


def number(value: float, decimals: int = 2, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}.{decimals}f}".replace("-", "−")


def with_interval(value: float, low: float, high: float, sign: str = "") -> str:
    return f"{number(value, sign=sign)} [{number(low, sign=sign)}, {number(high, sign=sign)}]"


@dataclass
class Table:
    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 3  # These come first and are aligned left; the rest are numbers.

    def _laid_out(self, form: str, cell: Callable[[str], str]) -> str:
        from tabulate import tabulate  # Slow to load, and most users of this module lay out no table.

        header, *rows = ([cell(text) for text in row] for row in (self.header, *self.rows))
        sides = ["left" if n < self.text_columns else "right" for n in range(len(header))] if rows else None
        return tabulate(rows, header, form, disable_numparse=True, colalign=sides) + "\n"

    def text(self) -> str:
        return self._laid_out("plain", str)

    def markdown(self) -> str:
        return self._laid_out("pipe", markdown_text)

    def latex(self) -> str:
        """A tabular for the booktabs package."""
        lines = []
        for row in (self.header, *self.rows):
            line = " & ".join("".join(_LATEX.get(c, c) for c in cell) for cell in row) + r" \\"
            if row[0].startswith(("[", "*")):  # They would belong to the line break before them.
                line = "{}" + line
            lines.append(line)
        header, *rows = lines
        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        body = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([f"% {self.title}. {' '.join(self.caption.split())}", *body, r"\end{tabular}", ""])
