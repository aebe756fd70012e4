"""Embeddings as people have them. The tool runs in this process, as each case takes a moment."""

import kaldiio
import numpy as np
import pytest
from helpers import ROOT, call, put, table

from vcsvm.errors import UserError
from vcsvm.jobs.tasks import import_file

MATRIX, IDS, SPEAKERS = np.random.default_rng(0).normal(size=(3, 4)), ["b/2", "a/1", "a/é"], ["b", "a", "a"]


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr("sys.argv", ["import_vectors.py", *words, "out"])
        import_file(ROOT / "utils/import_vectors.py").main()
        found = kaldiio.load_scp("out/vector.scp")
        assert np.stack([found[name] for name in IDS]) == pytest.approx(MATRIX, abs=1e-3)
        return table(tmp_path / "out/utt2spk") if (tmp_path / "out/utt2spk").exists() else {}

    put(tmp_path / "ids", IDS), put(tmp_path / "utt2spk", map(" ".join, zip(IDS, SPEAKERS, strict=True)))
    return run


FORMS = {
    "matrix": (lambda: np.save("x.npy", MATRIX), ["--ids", "utt2spk", "x.npy"]),
    "half, with a batch axis": (
        lambda: np.save("x.npy", MATRIX[:, None].astype(">f2")),
        ["--ids=ids", "--utt2spk=utt2spk", "x.npy"],
    ),
    "by id": (
        lambda: np.savez_compressed("x.npz", **dict(zip(IDS, MATRIX, strict=True))),
        ["--utt2spk=utt2spk", "x.npz"],
    ),
    "named arrays": (lambda: np.savez("x.npz", X=MATRIX, speaker_ids=SPEAKERS, utt_ids=np.char.encode(IDS)), ["x.npz"]),
    "unnamed arrays": (lambda: np.savez("x.npz", SPEAKERS, MATRIX, IDS), ["--arrays=arr_1,arr_2,arr_0", "x.npz"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_directory(imported, form):
    FORMS[form][0]()
    assert imported(*FORMS[form][1]) == dict(zip(IDS, SPEAKERS, strict=True))


def test_a_folder(tmp_path):
    for name, vector in zip(IDS, MATRIX, strict=True):
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "tree" / name, vector[None])
    assert "3 vectors of 4 dimensions, 2 speakers" in call("utils/import_vectors.py", "tree", "out", cwd=tmp_path)
    assert kaldiio.load_scp(str(tmp_path / "out/vector.scp"))["b/2"] == pytest.approx(MATRIX[0])


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (MATRIX.T, "transpose"),
        (MATRIX[:2], "remove any header"),
        (MATRIX * [1, 1, 1, np.nan], "NaN"),
        (MATRIX.astype(complex), "complex values"),
        (np.array({"a": MATRIX[0]}), "pickles are never loaded"),
    ],
)
def test_what_is_refused_leaves_nothing(imported, tmp_path, array, words):
    np.save("x.npy", array)
    with pytest.raises(UserError, match=words):
        imported("--ids=ids", "x.npy")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ids", "utt2spk", "x.npy"]


def test_a_list_never_renames_vectors_that_have_ids(imported):
    np.savez("x.npz", X=MATRIX[::-1], ids=IDS[::-1])
    with pytest.raises(UserError, match="ids of its own"):
        imported("--ids=utt2spk", "x.npz")
