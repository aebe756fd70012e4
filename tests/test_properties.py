"""Seeded property tests: any input gives the right value or a UserError."""

import contextlib
import io

import kaldiio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from vcsvm.arrays import components
from vcsvm.conf.options import flag, rules, show
from vcsvm.conf.schema import Sweep
from vcsvm.conf.settings import read_section
from vcsvm.data.datadir import parse_segment
from vcsvm.errors import Problems, UserError
from vcsvm.gmm.model import DiagGmm
from vcsvm.io.ark import ArkReader
from vcsvm.io.dubm import read_dubm, write_dubm
from vcsvm.io.text import read_table
from vcsvm.io.trials import read_labelled_scores, read_scores, read_trials
from vcsvm.step import read_settings

IDS = st.sampled_from(["007", "7", "0", "1", "1e5", "NA", "null", "nan", "a/b.wav", "José", '"q', "#x", "$(x)", "=1"])
BLANKS, ENDS = st.sampled_from([" ", "\t", "  \t"]), st.sampled_from(["\n", "\r\n", " \n\n"])
WORDS = st.sampled_from(
    ["target", "imp", "model", "test", "score", "label", "Y", "-1", "inf", "1_0", ",", "\n", "\t", "\0"]
)
NOISE = st.binary(max_size=60) | st.lists(IDS | WORDS, max_size=16).map(lambda words: " ".join(words).encode())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def saved(path, rows, blank, end, bom=False):
    path.write_bytes(("\ufeff" * bom + end.join(blank.join(row) for row in rows)).encode())
    return path


@given(st.dictionaries(IDS, IDS, min_size=1), BLANKS, ENDS, st.booleans())
def test_tables_come_back_as_written(folder, table, blank, end, bom):
    assert read_table(saved(folder / "table", table.items(), blank, end, bom)) == table


@given(
    st.dictionaries(st.tuples(IDS, IDS), st.tuples(st.booleans(), st.floats(-1e9, 1e9)), min_size=1),
    BLANKS,
    ENDS,
    st.booleans(),
)
def test_trials_and_scores_come_back_as_written(folder, truth, blank, end, score_first):
    rows = [(*pair, "TARGET" if target else "imp") for pair, (target, _) in truth.items()]
    trials = read_trials(saved(folder / "trials", rows, blank, end))
    rows = [(f"{score:.17e}", *pair) if score_first else (*pair, f"{score:.17e}") for pair, (_, score) in truth.items()]
    scores = read_scores(saved(folder / "scores", rows[::-1], blank, end), trials)
    assert {tuple(trials.pair(n).split()): (trials.target[n], scores[n]) for n in range(len(trials))} == truth


@given(NOISE, st.sampled_from(["noise", "noise.gz"]))
def test_noise_gives_a_result_or_our_error(folder, noise, name):
    (folder / name).write_bytes(noise)
    for read in (read_table, lambda path: read_table(path, parse_segment), read_trials, read_labelled_scores):
        try:
            assert len(read(folder / name))
        except UserError as error:
            assert name in str(error)


@given(st.lists(st.floats(0, allow_nan=False), unique=True), st.lists(st.integers(1, 10**6), unique=True), ENDS)
def test_conf_values_come_back_as_written(folder, xi, corank, end):
    path, problems = (
        saved(folder / "one", [[f"--xi={show(xi)}", "# remark"], [f"--corank={show(corank)}"]], " ", end),
        Problems(),
    )
    assert read_section(Sweep, [path], problems) == Sweep(xi=tuple(xi), corank=tuple(corank)) and not problems.messages


SECTIONS = read_settings([]).sections
OPTIONS = st.sampled_from([(name, flag(key)) for name, section in SECTIONS.items() for key in rules(section)])


@given(OPTIONS, NOISE | st.sampled_from([b"nan", b"-inf", b"1e999", b"9" * 5000, b"~nobody/x", b""]))
def test_any_conf_value_is_taken_or_named(tmp_path_factory, option, value):
    conf = tmp_path_factory.mktemp("conf")
    (conf / f"{option[0]}.conf").write_bytes(option[1].encode() + b"=" + value)
    settings = read_settings([conf])
    settings.read_all(conf)
    assert all(f"{option[0]}.conf" in message for message in settings.problems.messages)
    assert all(value == value for value in vars(settings.get(SECTIONS[option[0]])).values())


VALUES = np.random.default_rng(0).normal(size=(9, 4)).astype("f4")


def ark_bytes(form):
    stream = io.BytesIO()
    values = {"vector": VALUES[0], "double": VALUES.astype(float)}.get(form, VALUES)
    kaldiio.save_ark(
        stream, {"k": values}, text=form == "text", compression_method=form if isinstance(form, int) else None
    )
    return stream.getvalue().rstrip(b"\n") if form == "text" else stream.getvalue()


def read_ark(folder, content):
    (folder / "a.ark").write_bytes(content)
    with ArkReader(folder) as reader:
        return reader.read("k", "a.ark:2")


FORMS = ["float", "double", "vector", "text", 2, 3, 5]


@pytest.mark.parametrize("form", FORMS)
def test_every_truncation_of_an_ark_is_refused(folder, form):
    content = ark_bytes(form)
    assert read_ark(folder, content) == pytest.approx(VALUES[0] if form == "vector" else VALUES, abs=0.03)
    for length in range(len(content)):
        with pytest.raises(UserError):
            read_ark(folder, content[:length])


@given(st.sampled_from(FORMS), st.integers(2, 24), st.binary(min_size=1, max_size=4))
def test_a_damaged_ark_gives_finite_values_that_fit_the_file_or_our_error(folder, form, position, damage):
    content = ark_bytes(form)
    with contextlib.suppress(UserError):
        values = read_ark(folder, content[:position] + damage + content[position + len(damage) :])
        assert np.isfinite(values).all() and values.size <= len(content)
        # A header that lost rows or columns would be a silent misread.
        assert form == "text" or not values.size or values.shape == read_ark(folder, content).shape


@given(st.integers(0, 200), st.binary(max_size=4), st.booleans())
def test_a_damaged_dubm_gives_a_mixture_or_our_error(folder, position, damage, cut):
    write_dubm(folder / "a.dubm", DiagGmm(np.full(2, 0.5), VALUES[:2], np.ones((2, 4))))
    content = (folder / "a.dubm").read_bytes()
    (folder / "a.dubm").write_bytes(content[:position] + damage + content[position + len(damage) :] * (not cut))
    with contextlib.suppress(UserError):
        gmm = read_dubm(folder / "a.dubm")
        assert gmm.means.shape == (2, 4) and (gmm.variances > 0).all()


@given(st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=60))
def test_components_are_scipys(pairs):
    links = np.array(pairs, np.intp).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(links)), (40, 40))
    assert components(40, links).tolist() == sparse.csgraph.connected_components(graph, directed=False)[1].tolist()
