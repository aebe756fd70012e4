"""Draw and save plots, but copy those that an earlier report drew from the same data."""

import pickle
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure

from vcsvm.io.files import digest
from vcsvm.io.output import checksum
from vcsvm.report import fonts
from vcsvm.report.memo import fingerprint
from vcsvm.report.page import Picture
from vcsvm.report.style import save_figure


class Plot(NamedTuple):
    name: str
    caption: str
    draw: partial[Figure] | None  # Its arguments are all that the figure depends on.


@cache
def _looks() -> str:
    return fingerprint(mpl.__version__, Path(mpl.matplotlib_fname()).read_bytes())


def _files(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}.png", folder / f"{name}.pdf"]


def _source(data: str, files: list[Path]) -> str:
    return digest([_looks(), data, *(checksum(file.read_bytes()) for file in files)])


def _saved(plot: Plot, folder: Path, earlier: Picture | None, home: Path) -> Picture:
    assert plot.draw
    data, files = checksum(pickle.dumps(plot.draw)), _files(folder, plot.name)
    with suppress(FileNotFoundError):
        if earlier and earlier.source == _source(data, _files(home, plot.name)):
            for file in files:
                shutil.copyfile(home / file.name, file)
            return earlier._replace(caption=plot.caption)
    figure = plot.draw()
    lacks_letters = fonts.lacks_letters(figure)
    save_figure(figure, *files)
    caption, source = (f"{plot.caption} {fonts.CURE}", "") if lacks_letters else (plot.caption, _source(data, files))
    return Picture(plot.name, caption, round(110 * figure.get_figwidth()), source)


def save_plots(
    plots: Iterable[Plot], folder: Path, earlier: Mapping[str, Picture] | None = None, home: Path = Path()
) -> list[Picture]:
    """The `earlier` pictures lie in `home`."""
    return [_saved(plot, folder, (earlier or {}).get(plot.name), home) for plot in plots if plot.draw]
