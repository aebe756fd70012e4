"""What the figures must show, read back from their axes."""

import warnings
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from scipy.stats import norm

from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.conf.schema import Report
from vcsvm.evaluation.bootstrap import Estimate
from vcsvm.evaluation.metrics import Costs, Roc
from vcsvm.report import fonts
from vcsvm.report.det import Curve, det_figure
from vcsvm.report.style import line_style, save_figure
from vcsvm.report.sweeps import SweepFigures

TARGET = np.arange(22000) < 2000


def scores(distance):
    return np.random.default_rng(0).normal(size=len(TARGET)) + distance * TARGET


def test_xi_is_on_a_log_axis_with_zero_and_infinity_apart_and_has_bars():
    points = {Point("vcsvm-weighted", 4, xi): eer for xi, eer in ((0, 9), (1, 8), (3, 7), (100, 5), (np.inf, 6))}
    rng = np.random.default_rng(0)
    shared = 10 * rng.normal(size=500)
    figure = SweepFigures(
        points, lambda p: Estimate(points[p], points[p] + shared + rng.normal(size=500)), {}, ""
    ).against_xi()()
    axes = figure.axes[0]
    assert axes.get_xscale() == "log" and axes.lines[0].get_xydata().tolist() == [[1, 8], [3, 7], [100, 5]]
    ticks = dict(zip((label.get_text() for label in axes.get_xticklabels()), axes.get_xticks(), strict=True))
    assert 0 < ticks["0"] < 1 and ticks["3"] == 3 and 100 < ticks["∞"] < np.inf
    (bar,) = [segment for segment in axes.collections[0].get_segments() if segment[0, 0] == 3]
    assert np.ptp(bar[:, 1]) == pytest.approx(2 * 1.96 * 0.8**0.5, rel=0.2)
    assert axes.get_xlim()[0] < ticks["0"] and axes.get_ylim()[0] < 5 - 1.5 and axes.get_ylim()[1] > 9 + 1.5


def test_negative_values_of_a_methods_own_parameter_keep_their_order():
    points = {Point("nap", 4, extra=(("power", power),)): 5.0 for power in (-1.0, -0.5, 0.0, 2.0)}
    figure = SweepFigures(points, lambda p: Estimate(5.0, np.full(10, 5.0)), {}, "").against("power")()
    assert figure.axes[0].lines[0].get_xdata().tolist() == [-1, -0.5, 0, 2]


def test_all_methods_differ_in_grey():
    def lightness(method):
        channels = np.array(to_rgb(line_style(method.style)["color"]))
        linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
        return max(0, 116 * np.cbrt(linear @ [0.2126, 0.7152, 0.0722]) - 16)

    assert min(abs(a - b) for a, b in combinations(map(lightness, METHODS.values()), 2)) > 4
    karams = [METHODS[name] for name in ("none", "nap", "vcsvm-equal", "vcsvm-weighted")]
    assert min(abs(a - b) for a, b in combinations(map(lightness, karams), 2)) > 20


@pytest.mark.parametrize("distance", [0, 1, 3, 6, 20])
def test_det_axes_hold_the_eer_and_the_ringed_minimum_cost(distance):
    values = scores(distance)
    axes = det_figure([Curve("a", Roc.of(values, TARGET))], "", Costs()).axes[0]
    marks = [line.get_xydata()[0] for line in axes.lines[2:]]
    assert len(marks) == 2
    for x, y in marks:
        assert axes.get_xlim()[0] <= x <= axes.get_xlim()[1] and axes.get_ylim()[0] <= y <= axes.get_ylim()[1]
    if distance == 3:
        rates = [((values[~TARGET] >= t).mean(), (values[TARGET] < t).mean()) for t in values[TARGET]]
        assert norm.cdf(marks[1]) == pytest.approx(min(rates, key=lambda r: 0.99 * r[0] + 0.1 * r[1]))
        assert norm.cdf(axes.get_xlim()[0]) >= 0.001


def test_det_limits():
    for limits, expected in (((0.1, 40), [0.1, 40, 0.1, 40]), ((1, 5, 1, 30), [1, 5, 1, 30])):
        axes = det_figure([Curve("a", Roc.of(scores(3), TARGET))], "", Costs(), limits).axes[0]
        assert 100 * norm.cdf([*axes.get_xlim(), *axes.get_ylim()]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="LOW,HIGH"):
        Report(det_limits=(40, 1))


def test_no_letter_is_drawn_as_a_box(tmp_path):
    labels = "日本語", "한국어 हिन्दी", "Ελληνικά", "\U0010fffd"
    figure = det_figure([Curve(label, Roc.of(scores(3), TARGET)) for label in labels], "中文", Costs())
    assert fonts.lacks_letters(figure)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each glyph that it lacks.
        save_figure(figure, tmp_path / "a.png", tmp_path / "a.pdf")
    shown = [text.get_text().partition(":")[0] for text in figure.legends[0].texts]
    assert shown[0] in ("日本語", "<65E5><672C><8A9E>") and shown[2:4] == ["Ελληνικά", "<10FFFD>"]
