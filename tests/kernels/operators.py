"""Runs one of the kernels' operators in the runtime, on numpy arrays."""

import ctypes
import functools
import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx_ir as ir
import onnxruntime

ROOT = Path(__file__).parents[2]
builder = SimpleNamespace(**runpy.run_path(str(ROOT / "kernels/build.py")))


@functools.cache
def library_file():
    """The checkout's library, built again if the sources have changed."""
    file = builder.install(builder.CHECKOUT_PACKAGE)
    assert file.suffix != ".txt", file.read_text()
    return file


@functools.cache
def library():
    loaded = ctypes.CDLL(str(library_file()))
    for name in ("path_name", "current_path", "build_id"):
        getattr(loaded, f"earmark_{name}").restype = ctypes.c_char_p
    return loaded


def paths():
    return list(itertools.takewhile(bool, map(library().earmark_path_name, itertools.count())))


def session(operator, inputs, threads=2, **attributes):
    """A session for inputs of these types and of any shape. None leaves an input out."""
    values = [
        None if array is None else ir.val(f"in{index}", ir.DataType.from_numpy(array.dtype))
        for index, array in enumerate(inputs)
    ]
    floats, codes = ir.DataType.FLOAT, ir.DataType.INT8
    types = {"Attention": [floats, codes, codes], "ReadCache": [codes], "WriteCache": [codes]}
    outputs = [ir.val(f"out{i}", type) for i, type in enumerate(types.get(operator, [floats]))]
    node = ir.node(operator, values, attributes, domain="earmark", outputs=outputs)
    given = [value for value in values if value is not None]
    graph = ir.Graph(given, outputs, nodes=[node], opset_imports={"": 22, "earmark": 1}, name="one")
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(library_file()))
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = ir.to_proto(ir.Model(graph, ir_version=10)).SerializeToString()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(operator, *inputs, **options):
    feed = {f"in{index}": array for index, array in enumerate(inputs) if array is not None}
    outputs = session(operator, inputs, **options).run(None, feed)
    return outputs if len(outputs) > 1 else outputs[0]


def on_every_path(compute):
    """What `compute` gives, having checked that every path gives the reference's bits."""
    results = {}
    try:
        for path in paths():
            assert library().earmark_use_path(path)
            results[path] = compute()
    finally:
        library().earmark_use_path(paths()[0])
    for path, result in results.items():
        np.testing.assert_array_equal(result, results[b"reference"], err_msg=path.decode())
    return results[b"reference"]


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


def rms_norm(x, gains, epsilon):
    return x / np.sqrt(np.mean(np.square(x, dtype=np.float64), -1, keepdims=True) + epsilon) * gains


def relative_error(found, expected):
    """That of the worst row."""
    return (np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()
