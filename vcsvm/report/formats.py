"""A table as text, Markdown and LaTeX. Whatever a cell holds stays text."""

import math
import re
from dataclasses import dataclass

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
}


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

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        align = [str.ljust if n < self.text_columns else str.rjust for n in range(len(widths))]
        lines = (
            "  ".join(a(cell, w) for a, cell, w in zip(align, row, widths, strict=True))
            for row in (self.header, *self.rows)
        )
        return "\n".join(lines) + "\n"

    def markdown(self) -> str:
        rule = ["---" if n < self.text_columns else "--:" for n in range(len(self.header))]
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """A tabular for the booktabs package."""
        header, *rows = (
            " & ".join("".join(_LATEX.get(c, c) for c in cell) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        body = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([f"% {self.title}. {' '.join(self.caption.split())}", *body, r"\end{tabular}", ""])
