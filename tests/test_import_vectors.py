"""Embeddings as people have them. The tool runs in this process, as each case takes a moment."""

import json
import pickle
import zipfile

import kaldiio
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, call, put, table

from vcsvm.errors import UserError
from vcsvm.io.vector_table import read_vector_table
from vcsvm.jobs.tasks import import_file
from vcsvm.trained.recordings import recording_of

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
    "crops": (
        lambda: np.savez("x.npz", **{name: [row - 1, row, row + 1] for name, row in zip(IDS, MATRIX, strict=True)}),
        ["--utt2spk=utt2spk", "x.npz"],
    ),
    "ids as .npy": (
        lambda: (np.save("x.npy", MATRIX), np.save("ids.npy", IDS)),
        ["--ids=ids.npy", "--utt2spk=utt2spk", "x.npy"],
    ),
    "savetxt": (lambda: np.savetxt("x.txt", MATRIX, header="mine"), ["--ids=utt2spk", "x.txt"]),
    "CSV": (lambda: pd.DataFrame(MATRIX, IDS).to_csv("x.csv", header=False), ["--utt2spk=utt2spk", "x.csv"]),
    "CSV with a header": (lambda: pd.DataFrame(MATRIX, IDS).to_csv("x.csv"), ["--utt2spk=utt2spk", "x.csv"]),
    "CSV with an index and speakers": (
        lambda: pd.DataFrame(MATRIX).add_prefix("e").assign(speaker=SPEAKERS, utt=IDS).to_csv("x.csv", sep=";"),
        ["x.csv"],
    ),
    "Kaldi's text": (
        lambda: kaldiio.save_ark("x.txt", dict(zip(IDS, MATRIX, strict=True)), text=True),
        ["--utt2spk=utt2spk", "x.txt"],
    ),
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


ROWS = np.random.default_rng(2).normal(size=(6, 8)).round(4)
UTTS, PEOPLE = [f"u{n}" for n in range(6)], ["7", "7", "7", "9", "9", "9"]
VALUES = pd.DataFrame(ROWS)
FULL = pd.concat([pd.DataFrame({"utt": UTTS, "spk": PEOPLE}), VALUES], axis=1)


def joined(form, separator):
    return "\n".join(form.format(utt, separator.join(map(str, row))) for utt, row in zip(UTTS, ROWS, strict=True))


TABLES = {  # With whether it has the speakers.
    "an index and numbered speakers": (FULL.to_csv(header=False), True),
    "speakers last": (FULL[["utt", *VALUES, "spk"]].to_csv(header=False, index=False), True),
    "an index out of order": (FULL.drop(columns="spk").set_axis([4, 2, 0, 1, 5, 3]).to_csv(), False),
    "a duration and a sex": (FULL.assign(spk=ROWS[:, 0], sex="m").rename(columns={"spk": "secs"}).to_csv(), False),
    "decimal commas": (FULL.to_csv(sep=";", decimal=",", index=False), True),
    "lists in a frame": (FULL[["utt", "spk"]].assign(embedding=ROWS.tolist()).to_csv(index=False), True),
    "a blank, then commas": (joined("{} {}", ","), False),
    "a tab, then blanks": (joined("{}\t{}", " "), False),
    "brackets": (joined("{} [{}]", " "), False),
    "a last comma": (joined("{},{},", ","), False),
}


@pytest.mark.parametrize("form", TABLES)
def test_nothing_but_the_vector_gets_into_the_vector(tmp_path, form):
    text, has_speakers = TABLES[form]
    ids, vectors, speakers = read_vector_table(put(tmp_path / "table", [text]))
    assert (ids, speakers) == (UTTS, PEOPLE * has_speakers) and np.array_equal(vectors, ROWS)


def test_two_matrices_are_no_crops(imported):
    np.savez("x.npz", train=MATRIX, test=MATRIX)
    with pytest.raises(UserError, match="--arrays"):
        imported("x.npz")


def test_ids_made_of_digits_are_no_part_of_a_vector(tmp_path):
    pd.DataFrame(MATRIX, ["007", "12", "30"]).to_csv(tmp_path / "x.csv", header=False)
    ids, vectors, _ = read_vector_table(tmp_path / "x.csv")
    assert ids == ["007", "12", "30"] and vectors == pytest.approx(MATRIX)


def test_files_that_need_pickles_get_their_own_cause(imported, tmp_path):
    with zipfile.ZipFile("x.pt", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(None))
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(MATRIX))
    np.savez("x.npz", X=MATRIX, ids=np.array(IDS, object))
    for name, cause in (
        ("x.pt", r"torch.load\(FILE\)"),
        ("x.pkl", "is a pickle"),
        ("x.npz", "'ids' has the dtype"),
    ):
        with pytest.raises(UserError, match=cause):
            imported(name)


VECTOR = np.random.default_rng(1).normal(size=40).round(4)
ONE_VECTOR = {
    "a column": "\n".join(map(str, VECTOR)),
    "a row": ",".join(map(str, VECTOR)),
    "a frame": pd.DataFrame(VECTOR[None]).to_csv(index=False),
    "a series": pd.Series(VECTOR).to_csv(index=False),
    "a series with its index": pd.Series(VECTOR).to_csv(),
    "decimal commas": ";".join(map(str, VECTOR)).replace(".", ","),
    "JSON": json.dumps(VECTOR.tolist(), indent=1),
    "printed": str(VECTOR),
    "printed with a batch axis": str(VECTOR[None]),
    "Kaldi": f"utt1  [ {' '.join(map(str, VECTOR))} ]\n",
}


@pytest.mark.parametrize("form", ONE_VECTOR)
def test_one_embedding_as_text(tmp_path, form):
    (tmp_path / "ann").write_text(ONE_VECTOR[form])
    assert recording_of(tmp_path / "ann").values.squeeze() == pytest.approx(VECTOR)


def test_one_embedding_as_npz(tmp_path):
    np.savez(tmp_path / "ann.npz", embedding=VECTOR, speaker="ann", rate=16000)
    assert recording_of(tmp_path / "ann.npz").values == pytest.approx(VECTOR)


def test_a_list_never_renames_vectors_that_have_ids(imported):
    np.savez("x.npz", X=MATRIX[::-1], ids=IDS[::-1])
    with pytest.raises(UserError, match="ids of its own"):
        imported("--ids=utt2spk", "x.npz")
