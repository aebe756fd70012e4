"""The look of all figures. Lines differ in dash and marker as well as colour, so they survive grey print."""

import io
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from vcsvm.io.files import writing

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9,
        "figure.titlesize": 10,
        "legend.fontsize": 8,
        "legend.frameon": False,
        "legend.handlelength": 3.5,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "0.9",
        "lines.linewidth": 1.3,
        "lines.markersize": 4.5,
        "text.parse_math": False,  # A condition may be called $x$.
        "pdf.fonttype": 42,
        "figure.constrained_layout.use": True,
    }
)

# Okabe and Ito's colour-blind safe palette, without its yellow.
_COLOURS = ("#000000", "#D55E00", "#56B4E9", "#0072B2", "#009E73", "#E69F00", "#CC79A7")
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2.5, 2.5)))
_MARKERS = "os^DvPX*<>h"


def line_style(number: int, marked: bool = True) -> dict[str, Any]:
    choices = {"color": _COLOURS, "linestyle": _DASHES, "marker": _MARKERS if marked else [""]}
    return {name: values[number % len(values)] for name, values in choices.items()}


def save_figure(figure: Figure, *paths: Path) -> None:
    """Write the figure to each path, in the format of its suffix."""
    for path in paths:
        image = io.BytesIO()
        figure.savefig(
            image, format=path.suffix[1:], dpi=150, metadata={"CreationDate": None} if path.suffix == ".pdf" else None
        )
        figure.set_layout_engine("none")  # The first save has placed everything.
        with writing(path) as stream:
            stream.write(image.getvalue())
