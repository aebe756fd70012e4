"""Work in pieces gives what the whole does, and large sizes take a bounded memory."""

import tracemalloc

import numpy as np
import pytest
import soundfile
from helpers import call, lines, put, speaker_vectors

from vcsvm import Backend
from vcsvm.arrays import seeded
from vcsvm.backend import score_norm
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.data.samples import mfcc_extractor, utterance_samples
from vcsvm.errors import UserError
from vcsvm.features import filter_bank, front_end
from vcsvm.features.mapping import FeatureMapping
from vcsvm.features.resampling import resample
from vcsvm.features.transforms import every
from vcsvm.gmm.model import DiagGmm
from vcsvm.io import audio

SAMPLES = np.random.default_rng(0).normal(0, 3000, 150_001).astype(np.int16)


@pytest.mark.parametrize("rate", [8000, 22050])
def test_segments_from_blocks_are_those_of_the_whole(tmp_path, monkeypatch, rate):
    soundfile.write(tmp_path / "a.wav", SAMPLES, rate)
    whole = resample(SAMPLES.astype(np.float32), rate, 8000)
    times = [(0, -1), (5, 6.5), (0.1, 0.2), (0.15, 3), (2.9, 2.95), (6, -1), (6.5, len(whole) / 8000 + 0.3)]
    cuts = {f"u{n}": Cut("a.wav", None, *pair) for n, pair in enumerate(times)}
    monkeypatch.setattr(audio, "_BLOCK", 7001)
    for chosen in (cuts, {name: cuts[name] for name in ("u1", "u2", "u3", "u4")}):
        found = {u: np.concatenate([*pieces]) for u, pieces in utterance_samples(chosen, str(tmp_path), Mfcc())}
        for name, (*_, start, end) in chosen.items():
            assert np.array_equal(found[name], whole[round(8000 * start) : None if end < 0 else round(8000 * end)])
    with pytest.raises(UserError, match=r"late: the segment .* runs past"):
        [
            [*pieces]
            for _, pieces in utterance_samples({"late": Cut("a.wav", None, 1, 30)} | cuts, str(tmp_path), Mfcc())
        ]


def test_a_recording_of_many_segments_is_decoded_once(tmp_path):
    soundfile.write(tmp_path / "a.wav", SAMPLES, 8000)
    put(tmp_path / "data/wav.scp", [f"a echo once >>{tmp_path}/count && cat {tmp_path}/a.wav |"])
    put(tmp_path / "data/segments", (f"u{n} a {n / 10} {n / 10 + 1}" for n in range(150)))
    call("steps/make_mfcc.py", tmp_path / "data", tmp_path / "mfcc")
    assert lines(tmp_path / "count") == ["once"] and len(lines(tmp_path / "mfcc/feats.scp")) == 150


@pytest.mark.parametrize(
    "options", [{}, {"snip_edges": False}, {"mel_floor": 0.1}, {"frame_shift": 25, "snip_edges": False}]
)
def test_cepstra_of_pieces(monkeypatch, options):
    extractor = mfcc_extractor(Mfcc(dither=300, **options))
    whole = extractor(SAMPLES, seeded())
    monkeypatch.setattr(filter_bank, "_HELD", 0)
    pieces = np.split(SAMPLES, [1, 1, 3, 50, 1001, 50_002, 110_003, 150_000])
    assert extractor.of_pieces(pieces, seeded()) == pytest.approx(whole, abs=1e-3)


@pytest.mark.parametrize(("norm", "window"), [("none", 0), ("mean", 0), ("mean-variance", 0), ("mean-variance", 301)])
@pytest.mark.parametrize("fancy", [False, True])
def test_frames_in_pieces(monkeypatch, norm, window, fancy):
    rng = np.random.default_rng(0)
    cepstra = (rng.normal(size=(6050, 3)) + np.linspace(0, 3, 6050)[:, None]).astype(np.float32)
    voiced = (rng.random(6050) < 0.7) & (np.arange(6050) // 500 != 3)
    root, *channels = (DiagGmm(np.full(2, 0.5), rng.normal(size=(2, 6)), np.ones((2, 6))) for _ in range(3))
    process = front_end.FrontEnd(fancy, fancy, 2, 3, norm, window, FeatureMapping(root, channels) if fancy else None)
    whole = process(cepstra, voiced)
    monkeypatch.setattr(front_end, "_PIECE", 500)
    pieces = [*process.pieces(cepstra, voiced)]
    assert len(pieces) == 12 and np.abs(np.concatenate(pieces) - whole).max() < 1e-5
    for step, first in ((1, 0), (7, 3), (900, 800)):
        assert np.array_equal(np.concatenate([*every(pieces, step, first)]), np.concatenate(pieces)[first::step])


def test_zt_norm_never_holds_the_cohort_against_itself(monkeypatch):
    train, speakers = speaker_vectors(300, 10, 12)

    def scores():
        tracemalloc.start()
        backend = Backend("cosine", score_norm="zt", cohort_size=0).fit(train, speakers)
        found, peak = backend.score(backend.enrol([train[0] + 1]), train[:9] - 1), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found, peak

    monkeypatch.setattr(score_norm, "_SCORES_AT_ONCE", 3000**2)
    whole = scores()[0]
    monkeypatch.setattr(score_norm, "_SCORES_AT_ONCE", 3000 * 70)
    found, peak = scores()
    assert found == pytest.approx(whole) and peak < 4 * 3000**2
