"""Figures of the errors: their rates against length and noise, and spectrograms of the worst trials."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.data.material import openings
from vcsvm.errors import UserError
from vcsvm.report.panels import panels
from vcsvm.report.style import line_style

SHOWN_SECONDS = 10
_FRAME, _HOP = 256, 80  # Samples.
_RANGE_DB = 70


class Shown(NamedTuple):
    """One side of a trial."""

    title: str
    cut: Cut
    root: str
    reading: Mfcc
    speech: list[tuple[float, float]] | None  # The stretches that were used. None for all.
    source: str  # It changes when the audio does.


def rates_figure(by_length: Sequence[Sequence[float]], by_snr: Sequence[Sequence[float]], title: str) -> Figure:
    """Each row is a value, a miss rate and a false-alarm rate."""
    figure, made = panels(2, title, 2.5)
    for axes, rows, name in zip(made, (by_length, by_snr), ("speech in the test (s)", "its SNR (dB)"), strict=True):
        values, misses, false_alarms = np.reshape(rows, (-1, 3)).T
        axes.plot(values, misses, label="misses", **line_style(0))
        axes.plot(values, false_alarms, label="false alarms", **line_style(1))
        axes.set_xlabel(name)
    made[0].set(ylabel="error rate (%)", ylim=(0, None))
    figure.legend(*made[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _draw_spectrogram(axes: Axes, shown: Shown) -> None:
    top = shown.reading.sample_frequency / 2000  # kHz
    axes.set(xlim=(0, SHOWN_SECONDS), ylim=(-0.1 * top, top), yticks=np.arange(0, top + 1, 2))
    axes.set_title(textwrap.fill(shown.title, 70), loc="left")
    axes.grid(False)
    try:
        ((_, samples),) = openings({shown.title: shown.cut}, shown.root, shown.reading, SHOWN_SECONDS)
    except UserError:
        axes.text(SHOWN_SECONDS / 2, top / 2, "its audio can no longer be read", ha="center")
        return
    seconds = len(samples) / shown.reading.sample_frequency
    frames = sliding_window_view(np.pad(samples, _FRAME // 2), _FRAME)[::_HOP]
    levels = 20 * np.log10(np.abs(scipy.fft.rfft(frames * np.hanning(_FRAME))).T + 1e-10)
    highest = max(levels.max(), -60)  # So digital silence is white.
    extent = 0, max(seconds, 0.01), 0, top
    axes.imshow(levels, "Greys", vmin=highest - _RANGE_DB, vmax=highest, origin="lower", extent=extent, aspect="auto")
    stretches = [(0.0, seconds)] if shown.speech is None else shown.speech
    bars = [(start, end - start) for start, end in stretches if start < SHOWN_SECONDS]
    axes.broken_barh(bars, (-0.09 * top, 0.07 * top), color=line_style(1)["color"], linewidth=0)


def spectrogram_figure(trials: Sequence[Sequence[Shown]], title: str) -> Figure:
    """A row for each trial, with its enrolment and its test."""
    figure = Figure((10, 1.45 * len(trials) + 0.7))
    grid = figure.subplots(len(trials), 2, sharex=True, sharey=True, squeeze=False)
    for row, sides in zip(grid, trials, strict=True):
        for axes, shown in zip(row, sides, strict=True):
            _draw_spectrogram(axes, shown)
        row[0].set_ylabel("kHz")
    for axes in grid[-1]:
        axes.set_xlabel("seconds")
    figure.suptitle(title)
    return figure
