"""A speaker embedding network in onnxruntime."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, seeded
from vcsvm.errors import UserError
from vcsvm.features.resampling import resampled
from vcsvm.io.sound import INT16_SCALE
from vcsvm.neural.conventions import completed, filter_bank
from vcsvm.neural.model_file import install_command, optional_package
from vcsvm.systems.neural import Neural

_SHORTEST = 0.25  # Seconds. A network pools over its frames, and needs some.
_SILENT = 1.0  # The deviation on the int16 scale below which samples are digital silence.
# Earlier versions divide the last, partial window of an average pooling by the full size. CAM++ has such poolings.
_OLDEST_RUNTIME = (1, 29)
_INPUT = "one float input of the shape (batch, frames, bins) or (batch, samples), for any length"
_OUTPUT = "one embedding for each utterance, of the shape (batch, size)"


def _session(file: Path, threads: int) -> Any:
    runtime = optional_package("onnxruntime")
    runtime.disable_telemetry_events()
    if tuple(map(int, runtime.__version__.split(".")[:2])) < _OLDEST_RUNTIME:
        raise UserError(
            f"needs onnxruntime {'.'.join(map(str, _OLDEST_RUNTIME))} or later, as {runtime.__version__} gives wrong "
            f"embeddings for some networks; run {install_command()}"
        )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Its errors are raised too.
    try:
        # From bytes, because a file that keeps its weights in another could not be checksummed or exported.
        return runtime.InferenceSession(file.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no common class.
        raise UserError(
            "is not a whole ONNX model that onnxruntime can run. A PyTorch checkpoint must be exported first, and "
            f"weights in a second file must be joined by onnx.save(onnx.load(FILE), NEW). ({str(error).strip()})"
        ) from error


def _described(nodes: Iterable[Any]) -> str:
    return ", ".join(f"{node.name}: {node.type} {tuple(node.shape)}" for node in nodes) or "none"


def _input_of(session: Any) -> tuple[str, list[int | None]]:
    """Its name, and its sizes with None for those that are free."""
    inputs = session.get_inputs()
    if len(inputs) == 1 and inputs[0].type == "tensor(float)":
        shape = [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]
        is_waveform = shape[1:] in ([None], [1, None])
        is_frames = len(shape) == 3 and shape[1] is None
        if (is_waveform or is_frames) and shape[0] in (None, 1):
            return inputs[0].name, shape
    raise UserError(f"expected {_INPUT}; it has {_described(inputs)}")


def _output_of(session: Any) -> str:
    outputs = session.get_outputs()
    embeddings = [output for output in outputs if len(outputs) == 1 or "emb" in output.name.lower()]
    if len(embeddings) != 1:
        raise UserError(f"expected one output, or one with `emb` in its name; it has {_described(outputs)}")
    return embeddings[0].name


def in_pieces(samples: Iterable[Array], longest: int) -> Iterator[Array]:
    """Regroup the samples. Up to `longest` stay whole; more are cut into pieces of a third of that or more."""
    size = 2 * longest // 3
    held = np.zeros(0, np.float32)
    for block in samples:
        held = np.concatenate([held, block], dtype=np.float32)
        while len(held) > longest:
            yield held[:size]
            held = held[size:]
    yield held


class Network:
    def __init__(self, file: Path, options: Neural, threads: int) -> None:
        """Raises UserError if the model does not fit."""
        self._file = file
        try:
            self._session = _session(file, threads)
            self._input, shape = _input_of(self._session)
            self._output = _output_of(self._session)
            takes_frames = len(shape) == 3 and shape[1] is None
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.options = completed(options, metadata, shape[2] if takes_frames else None)
            self._bank = filter_bank(self.options) if takes_frames else None
        except UserError as error:
            raise UserError(f"{file}: {error}") from error
        self._input_dimensions = len(shape)
        assert self.options.sample_frequency
        self.rate = self.options.sample_frequency

    def _run(self, samples: Array) -> Array:
        """The output for samples at the network's rate, on the int16 scale."""
        values = samples / np.float32(INT16_SCALE) if self.options.normalize_samples else samples
        if self._bank:
            values = self._bank.log_mel(values, seeded("dither"))
            if self.options.subtract_mean:
                values -= values.mean(axis=0)
        batch = np.array(values, np.float32, ndmin=self._input_dimensions)
        try:
            (output,) = self._session.run([self._output], {self._input: batch})
        except Exception as error:
            cause = str(error).strip()
            raise UserError(f"{self._file}: fails on the shape {batch.shape}; expected {_INPUT}. ({cause})") from error
        if np.squeeze(output).ndim != 1:
            raise UserError(f"{self._file}: gives the shape {np.shape(output)}; expected {_OUTPUT}")
        if not np.isfinite(output).all():
            raise UserError(f"{self._file}: gives values that are not numbers; check the front end in neural.conf")
        return np.ravel(output)

    def dimension(self) -> int:
        """The size of an embedding. It tries two lengths, which shows a model that does not pool over its frames."""
        noise = seeded("probe").normal(0, 1000, round(2 * self.rate)).astype(np.float32)
        sizes = len(self._run(noise[: len(noise) // 2])), len(self._run(noise))
        if sizes[0] != sizes[1]:
            raise UserError(f"{self._file}: gives {sizes[0]} values for 1 s and {sizes[1]} for 2 s; expected {_OUTPUT}")
        return sizes[0]

    def describe(self) -> str:
        options, bank = self.options, self._bank
        parts = [f"{self.rate:g} Hz", "samples from -1 to 1" if options.normalize_samples else "the int16 scale"]
        if bank:
            parts += [f"{options.window_type} window", f"{options.num_mel_bins} filters"]
            parts.append("mean subtracted" if options.subtract_mean else "mean kept")
        return ", ".join(parts)

    def embed(self, samples: Iterable[Array], rate: float) -> Array | None:
        """The embedding of consecutive pieces of samples on the int16 scale. None if they are silent or too short.

        That of a long utterance is the mean of its pieces' embeddings, weighted by their lengths.
        """
        total, length = np.zeros(1), 0
        for piece in in_pieces(resampled(samples, rate, self.rate), round(self.options.max_length * self.rate)):
            if len(piece) >= _SHORTEST * self.rate and piece.std() >= _SILENT:
                total = total + len(piece) * self._run(piece).astype(np.float64)
                length += len(piece)
        return (total / length).astype(np.float32) if length else None
