"""Detection error trade-off curves, on probit axes."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from vcsvm.evaluation.metrics import Roc
from vcsvm.report.style import line_style

_TICKS = np.array([0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95])


def det_figure(curves: Sequence[tuple[str, Roc]], title: str = "") -> Figure:
    """One curve for each label. Its marker is at the EER."""
    eers = [roc.eer() for _, roc in curves]
    low = 0.01 if min(eers) < 0.5 else 0.1
    high = next((tick for tick in (20, 40, 60, 80) if tick > 3 * max(eers)), 80 if max(eers) < 60 else 95)
    limits = ndtri(np.array([low, high]) / 100)
    labels = [textwrap.fill(f"{label}: {eer:.2f}%", 60) for (label, _), eer in zip(curves, eers, strict=True)]
    figure = Figure((4.8, 5.0 + 0.17 * sum(label.count("\n") + 1 for label in labels)))
    axes = figure.subplots()
    axes.plot(limits, limits, color="0.75", linewidth=0.6)
    handles = []
    for number, ((_, roc), eer) in enumerate(zip(curves, eers, strict=True)):
        p_miss, p_fa = (ndtri(np.clip(rates, 1e-7, 1 - 1e-7)) for rates in roc.rates)
        at = ndtri(max(eer, low) / 100)
        axes.plot(p_fa, p_miss, **line_style(number, marked=False))
        handles += axes.plot([at], [at], zorder=3, **line_style(number))
    ticks = _TICKS[(low <= _TICKS) & (high >= _TICKS)]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, xlabel="False alarms (%)", ylabel="Misses (%)", title=textwrap.fill(title, 65))
    figure.legend(handles, labels, loc="outside lower center")
    return figure
