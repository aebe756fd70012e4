"""A network's front end against kaldi-native-fbank, the models that are refused, and the step by itself."""

import hashlib
import http.server
import os
import shutil
import threading

import kaldi_native_fbank as knf
import kaldiio
import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
from helpers import call, lines, put
from scipy import signal
from tiny_networks import expected, network, save, waveform_network

from vcsvm.errors import UserError
from vcsvm.neural.audio import levelled_speech
from vcsvm.neural.network import Network, in_pieces
from vcsvm.systems.neural import Neural

SHERPA = {"sample_rate": "16000", "output_dim": "24", "language": "English"}
# The metadata, the keys of neural.conf, and how kaldi-native-fbank is to be run.
CONVENTIONS = {
    "no metadata": ({}, {}, {}),
    "3D-Speaker for sherpa-onnx": (
        SHERPA | {"framework": "3d-speaker", "normalize_samples": "1", "feature_normalize_type": "global-mean"},
        {},
        {"snip_edges": False, "high_freq": -400},
    ),
    "WeSpeaker for sherpa-onnx, at 8 kHz": (
        SHERPA | {"framework": "wespeaker", "normalize_samples": "0", "sample_rate": "8000"},
        {},
        {"window": "hamming", "scale": 1, "rate": 8000, "bins": 40},
    ),
    "keys win over metadata": (
        SHERPA | {"framework": "wespeaker", "normalize_samples": "0"},
        {"window_type": "povey", "normalize_samples": True, "subtract_mean": False, "high_freq": -400.0},
        {"high_freq": -400, "mean": False},
    ),
    "the int16 scale": ({}, {"normalize_samples": False, "subtract_mean": False}, {"scale": 1, "mean": False}),
}


def sound(seconds, rate=16000, seed=0):
    """Coloured noise that swells and fades, in whole numbers on the int16 scale."""
    rng = np.random.default_rng(seed)
    noise = signal.lfilter([1], [1, -0.8], rng.normal(0, 500, int(seconds * rate)))
    return np.round(noise * (1.1 + np.sin(np.arange(len(noise)) * (20 + seed) / rate))).astype(np.float32)


def kaldi_frames(samples, rate=16000, bins=80, window="povey", snip_edges=True, high_freq=0, scale=32768):
    options = knf.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither = rate, 0
    options.frame_opts.window_type, options.frame_opts.snip_edges = window, snip_edges
    options.mel_opts.num_bins, options.mel_opts.high_freq = bins, high_freq
    online = knf.OnlineFbank(options)
    online.accept_waveform(rate, (samples / scale).tolist())
    online.input_finished()
    return np.array([online.get_frame(n) for n in range(online.num_frames_ready)])


def by_kaldi(samples, mean=True, **options):
    frames = kaldi_frames(samples, **options)
    return expected(frames - frames.mean(axis=0) if mean else frames)


@pytest.mark.parametrize("name", CONVENTIONS)
def test_embeddings_are_those_on_kaldis_filter_banks(name, tmp_path):
    metadata, keys, peer = CONVENTIONS[name]
    rate = peer.get("rate", 16000)
    ours = Network(network(tmp_path / "n.onnx", peer.get("bins", 80), metadata), Neural(**keys), 1)
    samples = sound(1.234, rate)
    assert ours.embed(np.array_split(samples, 3), rate) == pytest.approx(by_kaldi(samples, **peer), abs=1e-4)


def test_a_network_on_the_waveform_gets_it_from_minus_one_to_one(tmp_path):
    ours, samples = Network(waveform_network(tmp_path / "n.onnx"), Neural(), 1), sound(1)
    assert ours.embed([samples], 16000) == pytest.approx(expected(samples.reshape(-1, 80) / 32768), rel=1e-4)


def test_a_long_utterance_is_the_weighted_mean_of_its_pieces_without_the_silent_ones(tmp_path):
    ours = Network(network(tmp_path / "n.onnx"), Neural(max_length=3), 1)
    first, last = sound(2), sound(2.5, seed=1)
    samples = np.concatenate([first, np.zeros(32000, np.float32), last])
    mean = (2 * by_kaldi(first) + 2.5 * by_kaldi(last)) / 4.5
    assert ours.embed(np.array_split(samples, 7), 16000) == pytest.approx(mean, abs=1e-4)
    assert ours.embed([np.zeros(16000)], 16000) is None and ours.embed([first[:2000]], 16000) is None


@pytest.mark.parametrize("length", [1, 89, 90, 91, 150, 151, 1000])
def test_pieces_hold_every_sample_once_and_none_is_long_or_short(length):
    pieces = list(in_pieces(np.array_split(np.arange(length), 4), 90))
    assert np.concatenate(pieces).tolist() == list(range(length))
    assert all(min(length, 30) <= len(piece) <= 90 for piece in pieces)


def test_only_speech_and_a_fifth_of_a_second_around_it_is_kept():
    frames = np.zeros(150, bool)
    frames[50:75] = True  # From 1 s to 1.5 s.
    kept = np.concatenate(list(levelled_speech(np.array_split(np.arange(48000) / 16000, 5), 16000, frames, 2.0)))
    assert (kept[0] / 2, kept[-1] / 2, len(kept)) == pytest.approx((0.79, 1.69, 14400), rel=1e-3)


def test_a_partial_window_is_averaged_as_pytorch_does_and_an_older_runtime_is_refused(tmp_path, monkeypatch):
    """The attributes are those that PyTorch exports for CAM++. It divides by the number of frames that are there."""
    pooling = {"kernel_shape": [100], "strides": [100], "ceil_mode": 1, "count_include_pad": 1}
    nodes = [
        onnx.helper.make_node("Transpose", ["feats"], ["bins_first"], perm=[0, 2, 1]),
        onnx.helper.make_node("AveragePool", ["bins_first"], ["pooled"], **pooling),
        onnx.helper.make_node("ReduceMean", ["pooled"], ["embs"], axes=[2], keepdims=0),
    ]
    model = save(tmp_path / "n.onnx", nodes, {"feats": ["batch", "frames", 80]}, {"embs": ["batch", 80]}, {})
    samples = sound(0.5)
    ours = Network(model, Neural(subtract_mean=False), 1).embed([samples], 16000)
    assert ours == pytest.approx(kaldi_frames(samples).mean(axis=0), abs=1e-3)
    monkeypatch.setattr(onnxruntime, "__version__", "1.28.0")
    with pytest.raises(UserError, match=r"needs onnxruntime 1\.29 or later"):
        Network(model, Neural(), 1)


def with_weights_apart(path):
    onnx.save(onnx.load(network(path)), path, save_as_external_data=True, location="weights.data")
    return path


UNFIT = {
    "is not a whole ONNX model": lambda path: put(path, ["a checkpoint"]),
    "weights in a second file must be joined": with_weights_apart,
    r"for any length; it has feats: .* \(1, 200, 80\)": lambda path: network(path, shape=[1, 200, 80]),
    "expected one float input.*lengths": lambda path: network(path, more_inputs={"lengths": ["batch"]}),
    "gives 98 values for 1 s and 198 for 2 s": lambda path: network(path, pooled_axis=2),
    "takes 768 values for each frame": lambda path: network(path, bins=768),
    "fails on the shape": lambda path: network(path, bins=40, shape=["batch", "frames", "bins"]),
    "is a NeMo model": lambda path: network(path, metadata={"framework": "nemo"}),
    "bad sample_rate": lambda path: network(path, metadata={"sample_rate": "16k"}),
}


@pytest.mark.parametrize("cause", UNFIT)
def test_a_model_that_does_not_fit_is_refused_with_what_was_expected(cause, tmp_path):
    with pytest.raises(UserError, match=f"n.onnx: .*{cause}"):
        Network(UNFIT[cause](tmp_path / "n.onnx"), Neural(), 1).dimension()


def data_dir(folder, recordings):
    folder.mkdir(exist_ok=True)
    for name, samples in recordings.items():
        soundfile.write(folder / f"{name}.wav", samples.astype(np.int16), 16000)
    put(folder / "wav.scp", (f"{name} {folder / name}.wav" for name in recordings))
    return folder


def extracted(model, data, out, *options, **keywords):
    said = call("steps/extract_vectors.py", *options, model, data, out, **keywords)
    return said, dict(kaldiio.load_scp(str(out / "vector.scp")))


def test_the_step_gives_the_network_only_samples_that_it_has_not_seen(tmp_path):
    model, out = network(tmp_path / "n.onnx"), tmp_path / "out"
    recordings = {"a": sound(1), "b": sound(1, seed=1), "quiet": np.zeros(16000)}
    _, vectors = extracted(model, data_dir(tmp_path / "data", recordings), out)
    assert lines(out / "silent") == ["quiet"] and vectors["b"] == pytest.approx(by_kaldi(recordings["b"]), abs=1e-4)
    assert "up to date" in extracted(shutil.copy(model, tmp_path / "moved.onnx"), tmp_path / "data", out)[0]

    # Elsewhere, `a` has other samples and `b` another name.
    others = {"a": sound(1, seed=2), "c": recordings["b"]}
    said, vectors = extracted(model, data_dir(tmp_path / "others", others), tmp_path / "out2", "--reuse", out)
    assert "1 of 2 embeddings had been extracted before" in said
    for name, samples in others.items():
        assert vectors[name] == pytest.approx(by_kaldi(samples), abs=1e-4)

    said, vectors = extracted(model, tmp_path / "data", out, "--window-type=hamming")
    assert "before" not in said and vectors["a"] == pytest.approx(by_kaldi(sound(1), window="hamming"), abs=1e-4)
    said, again = extracted(network(model, seed=1), tmp_path / "data", out, "--window-type=hamming")
    assert "before" not in said and np.abs(again["a"] - vectors["a"]).max() > 0.01


def test_a_file_on_a_hub_is_downloaded_once(tmp_path):
    content, asked = network(tmp_path / "n.onnx").read_bytes(), []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200 if self.path == "/someone/tiny/resolve/main/onnx/n.onnx" else 404)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    data = data_dir(tmp_path / "data", {"a": sound(1)})
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "cache")}
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | hub
        _, vectors = extracted("hf:someone/tiny/onnx/n.onnx", data, tmp_path / "out", env=env)
        asked.clear()
        said, _ = extracted("hf:someone/tiny/onnx/n.onnx", data, tmp_path / "out", env=env)
        assert "up to date" in said and not asked
        said = call("steps/extract_vectors.py", "hf:someone/other/n.onnx", data, tmp_path / "out2", env=env, ok=False)
        server.shutdown()
    assert "hf:someone/other/n.onnx: cannot be downloaded" in said
    assert vectors["a"] == pytest.approx(by_kaldi(sound(1)), abs=1e-4)


def test_without_onnxruntime_the_error_says_how_to_install_it(tmp_path):
    put(tmp_path / "hidden/onnxruntime.py", ["raise ModuleNotFoundError('onnxruntime')"])
    env = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tmp_path / 'hidden'}"}
    words = network(tmp_path / "n.onnx"), data_dir(tmp_path / "data", {"a": sound(1)}), tmp_path / "out"
    assert "-m pip install --upgrade onnxruntime" in call("steps/extract_vectors.py", *words, env=env, ok=False)
