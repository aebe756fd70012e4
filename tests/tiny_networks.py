"""Tiny ONNX networks, and what they compute in numpy."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE = 24


def weights(bins, seed=0):
    return np.random.default_rng(seed).normal(0, bins**-0.5, (bins, SIZE)).astype(np.float32)


def expected(frames):
    """The embedding of (frames, bins) values."""
    return np.abs(frames @ weights(frames.shape[1])).mean(axis=0)


def save(path, nodes, inputs, outputs, constants, metadata=None):
    def described(shapes):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]

    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "tiny", described(inputs), described(outputs), tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def network(path, bins=80, metadata=None, shape=None, pooled_axis=1, seed=0, more_inputs=None):
    """It takes (batch, frames, bins), and averages a rectified projection over the frames."""
    nodes = [
        helper.make_node("MatMul", ["feats", "w"], ["projected"]),
        helper.make_node("Abs", ["projected"], ["rectified"]),
        helper.make_node("ReduceMean", ["rectified"], ["embs"], axes=[pooled_axis], keepdims=0),
    ]
    inputs = {"feats": shape or ["batch", "frames", bins]} | (more_inputs or {})
    return save(path, nodes, inputs, {"embs": ["batch", "size"]}, {"w": weights(bins, seed)}, metadata)


def waveform_network(path):
    """It takes (batch, samples), and does the same to frames of 80 samples."""
    nodes = [
        helper.make_node("Unsqueeze", ["waveform", "axis"], ["channel"]),
        helper.make_node("Conv", ["channel", "w"], ["projected"], strides=[80]),
        helper.make_node("Abs", ["projected"], ["rectified"]),
        helper.make_node("ReduceMean", ["rectified"], ["embs"], axes=[2], keepdims=0),
    ]
    constants = {"w": weights(80).T[:, None].copy(), "axis": np.array([1])}
    return save(path, nodes, {"waveform": ["batch", "samples"]}, {"embs": ["batch", SIZE]}, constants)
