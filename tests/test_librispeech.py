import hashlib
import http.server
import io
import re
import tarfile
import threading
from typing import ClassVar

import numpy as np
import pytest
from helpers import CHECKOUT, ROOT, call, lines, public_data, put, results, table, write_conf
from scipy import signal

from vcsvm.errors import UserError
from vcsvm.jobs.tasks import import_file

protocol = import_file(ROOT / "egs/librispeech/local/librispeech_protocol.py")
corpus = import_file(ROOT / "egs/librispeech/local/librispeech_corpus.py")
claims = import_file(ROOT / "egs/librispeech/local/librispeech_claims.py")
download, unpack = corpus.download, corpus.unpack
telephone_channel = import_file(ROOT / "egs/librispeech/local/telephone_channel.py").telephone_channel


def test_both_conditions_on_the_cut_and_their_claims(tmp_path):
    sweep = "--corank=8,16 --xi=3,22 --gamma=1 --alpha=0.5 --lda=0"
    small = {"ubm": "--num-gauss=64 --num-iters=2", "ivector": "--ivector-dim=40", "factors": "--channel-factors=10"}
    conf = write_conf(tmp_path / "conf", small, sweep=sweep, librispeech="--utterance-length=10")
    for condition in ("clean", "telephone"):
        write_conf(conf, report=f"--resamples=100 --figures={condition == 'clean'}")
        few = ["--systems=gsv"] * (condition == "telephone")
        places = "--data", tmp_path / f"data_{condition}", "--exp", tmp_path / condition, "--conf", conf
        call("egs/librispeech/run.sh", "--corpus", public_data("."), "--condition", condition, *places, *few)
    sets = [set(table(tmp_path / "data_clean" / name / "utt2spk").values()) for name in ("train", "dev", "eval")]
    assert [len(part) for part in sets] == [32, 12, 12] and len(set.union(*sets)) == 56
    assert len(lines(tmp_path / "data_telephone/train/utt2spk")) == 3 * len(
        lines(tmp_path / "data_clean/train/utt2spk")
    )
    assert len(set(table(tmp_path / "data_telephone/train/utt2chan").values())) == 4
    assert "simulated channel" in (tmp_path / "telephone/report/RESULTS.md").read_text()
    assert results(tmp_path / "clean").query("system == 'gsv' and method == 'none'").eer.max() < 25
    places = "--data", tmp_path / "data_fold", "--exp", tmp_path / "fold", "--conf", conf, "--systems", "gsv"
    call("egs/librispeech/run.sh", "--corpus", public_data("."), "--fold", 2, *places)
    assert set(table(tmp_path / "data_fold/eval/utt2spk").values()) & sets[0]
    out = put(tmp_path / "out/results/clean/RESULTS.md", ["![old](old.png)"]).parents[2]
    put(out / "results/clean/old.png", [])
    call("egs/librispeech/local/publish_results.py", *(tmp_path / name for name in ("clean", "telephone", "fold")), out)
    first = next(line for line in lines(out / "RESULTS.md") if line.startswith("|"))
    assert [cell.strip() for cell in first.split("|")[1:-1]] == ["claim", "ours, clean", "ours, telephone"]
    assert "NAP beats no compensation" in (out / "RESULTS.md").read_text()
    assert set(out.rglob("*.png")) == shown_figures(out.rglob("*.md")) and (out / "results/clean/xi_gsv.png").exists()
    page = (tmp_path / "clean/report/report.html").read_text()
    assert page.index("The best system on dev") < page.index("det_eval.pdf") < page.index("xi_") < page.index("<table")


def shown_figures(pages):
    return {
        (page.parent / name).resolve() for page in pages for name in re.findall(r"!\[.*?\]\((.*?)\)", page.read_text())
    }


def test_the_checkout_holds_just_the_figures_that_its_pages_show():
    recipe = CHECKOUT / "egs/librispeech"
    pages = [CHECKOUT / "README.md", recipe / "RESULTS.md", *recipe.glob("results/*/*.md")]
    assert set(recipe.glob("results/**/*.png")) == shown_figures(pages)


def test_the_folds_test_each_speaker_with_two_chapters_once():
    sizes = {str(speaker): 1 + speaker % 3 for speaker in range(40)}
    chapters = [protocol.Chapter("x", s, "mf"[int(s) % 2], f"{s}{n}", (), 2) for s in sizes for n in range(sizes[s])]
    folds = [protocol.rotate_speakers(chapters, fold) for fold in (1, 2, 3)]
    people = [{name: {chapter.speaker for chapter in own} for name, own in fold.items()} for fold in folds]
    assert all(sorted(s for own in fold.values() for s in own) == sorted(sizes) for fold in people)
    for role in ("dev", "eval"):
        assert sorted(s for fold in people for s in fold[role]) == sorted(s for s in sizes if sizes[s] > 1)
        assert all(sum(int(s) % 2 for s in fold[role]) in (4, 5) for fold in people)


@pytest.mark.parametrize(
    ("low", "high", "word"),
    [(-0.06, 0.09, "no difference"), (-0.2, -0.01, "holds"), (0.01, 0.9, "fails"), (-0.3, 0.1, "undecided")],
)
def test_verdicts(low, high, word):
    assert claims.Verdict(2.65, 2.68, low, high, 0.265).word == word


def test_the_speakers_that_an_undecided_claim_would_take():
    assert claims.Verdict(5, 6, -3, 1, 0.5).shortfall == pytest.approx(4)
    assert claims.Verdict(5, 5, -1.5, 1.5, 0.5).shortfall == pytest.approx(9)


def test_enrolment_takes_the_other_chapters_in_turn():
    sizes = {("1", "a"): 2, ("1", "b"): 10, ("1", "c"): 3, ("2", "d"): 4, ("3", "e"): 1}
    chapters = [protocol.Chapter("x", s, "m" if s == "3" else "f", name, (), n) for (s, name), n in sizes.items()]
    models, trials = protocol.enrolment_trials(chapters)
    assert models.keys() == {"1-without-a", "1-without-c"}
    assert models["1-without-c"] == ["1-a-00", "1-b-00", "1-a-01", "1-b-01", "1-b-02", "1-b-03", "1-b-04", "1-b-05"]
    assert [(test[:3], target) for model, test, target in trials if model == "1-without-a"] == [("1-a", True)] * 2 + [
        ("2-d", False)
    ] * 4


def test_the_telephone_channel_is_seeded_and_band_limited():
    noise = np.random.default_rng(0).normal(0, 0.05, 8000)
    heard = [telephone_channel(noise, f"u{n}") for n in range(200)]
    assert (telephone_channel(noise, "u0")[0] == heard[0][0]).all()
    for word in ("gsm", "clipped"):
        assert np.mean([word in label for _, label in heard]) == pytest.approx(0.4, abs=0.1)
    hertz, power = signal.welch(np.array([samples for samples, label in heard if "ulaw" in label]), 8000)
    assert (
        max(power[:, hertz < 100].mean(), power[:, hertz > 3850].mean())
        < 0.01 * power[:, abs(hertz - 1500) < 1000].mean()
    )


class Flaky(http.server.BaseHTTPRequestHandler):
    """Serves `files`, but ends each answer after `most` bytes."""

    files: ClassVar = {}
    asked: ClassVar = []
    most, ranges = 10**9, True

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * self.ranges
        self.asked.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(self.files[self.path]) - start)
        self.end_headers()
        self.wfile.write(self.files[self.path][start : start + self.most])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = type("Handler", (Flaky,), {"files": {}, "asked": []})
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        handler.url = f"http://127.0.0.1:{httpd.server_port}"
        yield handler
        httpd.shutdown()


def test_a_download_resumes_and_is_checked(server, tmp_path):
    archive, audio = io.BytesIO(), np.random.default_rng(0).bytes(4500)
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name in ("dev-clean/1/2/1-2-0.flac", "SPEAKERS.TXT"):
            member = tarfile.TarInfo(f"LibriSpeech/{name}")
            member.size = len(audio)
            tar.addfile(member, io.BytesIO(audio))
    server.files["/12/dev-clean.tar.gz"] = archive.getvalue()
    server.files["/12/md5sum.txt"] = f"{hashlib.md5(archive.getvalue()).hexdigest()}  dev-clean.tar.gz\n".encode()
    server.most = 1000
    with pytest.raises(UserError, match="Run again to resume"):
        corpus.fetch(["dev-clean"], server.url, tmp_path)
    assert not (tmp_path / "LibriSpeech/dev-clean").exists()
    folder = corpus.locate(corpus.fetch(["dev-clean"], server.url, tmp_path).parent, ["dev-clean"])
    assert (folder / "dev-clean/1/2/1-2-0.flac").read_bytes() == audio and server.asked == [
        0,
        0,
        1000,
        2000,
        3000,
        4000,
    ]

    server.most, server.ranges = 10**9, False
    (tmp_path / "again.part").write_bytes(b"begun")
    download(f"{server.url}/12/dev-clean.tar.gz", tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == archive.getvalue()
    with pytest.raises(UserError, match="arrived damaged"):
        download(f"{server.url}/12/dev-clean.tar.gz", tmp_path / "bad", "0" * 32)
    assert not list(tmp_path.glob("bad*"))


@pytest.mark.parametrize(("name", "kind"), [("../out", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name, kind):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, ".."
        tar.addfile(member, io.BytesIO())
    with pytest.raises(UserError, match="no plain file"):
        unpack(tmp_path / "a.tar", tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["a.tar"]
