"""The look of all figures. Lines differ in lightness, dash and marker, so they survive grey print."""

import io
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from vcsvm.io.files import write_text
from vcsvm.report.fonts import make_legible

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
        "figure.constrained_layout.use": True,
    }
)

# No two have the same lightness, and the first ones are furthest apart: their L* is 0, 54, 80, 29, 67, 42 and 16.
_COLOURS = ["#000000", "#DC5703", "#FABC2D", "#054582", "#38B877", "#9D3B95", "#441D00"]
_COLOURS += ["#F59AC4", "#1D5F21", "#087F82", "#730221", "#939393", "#2C0647"]
_COLOURS += ["#7B52D3", "#8A8A00", "#00A5D8"]  # For a user's own methods.
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2.5, 2.5)))
_MARKERS = "os^DvPX*<>hpd"


def line_style(number: int, marked: bool = True) -> dict[str, Any]:
    choices = {"color": _COLOURS, "linestyle": _DASHES, "marker": _MARKERS if marked else [""]}
    return {name: values[number % len(values)] for name, values in choices.items()}


def save_figure(figure: Figure, *paths: Path) -> None:
    """Write the figure to each path, in the format of its suffix."""
    # Type 42 is what publishers ask for, but holds only TrueType fonts, which those of other scripts often are not.
    with mpl.rc_context({"pdf.fonttype": 3 if make_legible(figure) else 42, "figure.constrained_layout.use": False}):
        figure.set_dpi(150)
        if layout := figure.get_layout_engine():  # Left to savefig, it would cost one more drawing for each file.
            FigureCanvasAgg(figure)
            layout.execute(figure)
        figure.set_layout_engine(None)
        for path in paths:
            image, metadata = io.BytesIO(), {"CreationDate": None} if path.suffix == ".pdf" else None
            figure.savefig(image, format=path.suffix[1:], dpi=150, metadata=metadata)
            write_text(path, image.getvalue())
