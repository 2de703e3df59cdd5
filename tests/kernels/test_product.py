"""Product and GatedProduct, against numpy and on every path."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from tests.kernels.operators import normal, on_every_path, relative_error, rms_norm, run

SHAPES = {  # rows, outputs, width, block
    "the narrowest": (1, 3, 16, 16),
    "outputs that end inside a panel": (5, 261, 80, 16),
    "a width that ends inside a piece": (13, 64, 576, 64),
    "more blocks than one run of scales": (2, 70, 1120, 32),
    "several bands of rows": (200, 33, 128, 128),
    "rows that serve several panels": (100, 170, 2048, 256),
    "a lone row with blocks of 32": (1, 70, 640, 32),
    "a lone row with blocks of 64": (1, 64, 576, 64),
    "a lone row with blocks of 128": (1, 96, 384, 128),
    "a lone row that ends inside a register": (1, 32, 96, 32),
}


def matrix(random, outputs, width, block, bits=8):
    """Codes and scales as MatMulNBits holds them, and the weights that they stand for."""
    codes = random.integers(0, 256, (outputs, width // block, block * bits // 8), np.uint8)
    scales = normal(random, outputs, width // block) / np.float32(width**0.5 * 2 ** (bits - 1))
    numbers = codes if bits == 8 else np.stack([codes & 15, codes >> 4], -1)
    centred = numbers.reshape(outputs, -1, block) - float(2 ** (bits - 1))
    return codes, scales, (centred * scales[..., None]).reshape(outputs, width)


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_product_is_that_of_the_stored_weights(shape, bits):
    rows, outputs, width, block = shape
    random = np.random.default_rng(0)
    codes, scales, weights = matrix(random, outputs, width, block, bits)
    x = normal(random, 1, rows, width)
    found = on_every_path(lambda: run("Product", x, codes, scales))
    assert relative_error(found, x @ weights.T) < 3e-4


@pytest.mark.parametrize("outputs", [64, 75])
def test_the_norm_the_bias_and_the_residual_are_applied(outputs):
    random = np.random.default_rng(1)
    codes, scales, weights = matrix(random, outputs, 320, 32)
    x, gains = normal(random, 7, 320) * 0.1, normal(random, 320)
    bias, residual = normal(random, outputs), normal(random, 7, outputs)
    inputs = (x, codes, scales, bias, gains, residual)
    found = on_every_path(lambda: run("Product", *inputs, epsilon=0.01))
    assert relative_error(found, rms_norm(x, gains, 0.01) @ weights.T + bias + residual) < 3e-4


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("shape", list(SHAPES.values())[1:], ids=list(SHAPES)[1:])
def test_a_gated_product_is_swiglu(shape, bits):
    rows, outputs, width, block = shape
    random = np.random.default_rng(2)
    *gate, gate_weights = matrix(random, outputs, width, block, bits)
    *up, up_weights = matrix(random, outputs, width, block, bits)
    x, gains, biases = (
        normal(random, rows, width),
        normal(random, width),
        normal(random, 2, outputs),
    )
    biases[0, :2] = -200, 200  # beyond what a float's exponent can hold
    biases[1, 1] = 0
    found = on_every_path(lambda: run("GatedProduct", x, *gate, *up, *biases, gains))
    normed = rms_norm(x, gains, 1e-6)
    gated = normed @ gate_weights.T + biases[0]
    expected = gated / (1 + np.exp(-gated)) * (normed @ up_weights.T + biases[1])
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=0.05)
    assert relative_error(found[:, 2:], expected[:, 2:]) < 5e-4


def test_the_largest_codes_do_not_overflow():
    codes = np.repeat(np.array([0, 255], np.uint8), 256).reshape(2, 1, 256)
    x = np.repeat(np.array([[1], [-1]], np.float32), 256, axis=1)
    found = on_every_path(lambda: run("Product", x, codes, np.ones((2, 1), np.float32)))
    np.testing.assert_allclose(found, np.array([[-128, 127], [128, -127]]) * 256, rtol=1e-6)


def test_a_row_does_not_depend_on_its_neighbours_or_the_threads():
    random = np.random.default_rng(3)
    codes, scales, _ = matrix(random, 100, 2048, 32)
    x = normal(random, 130, 2048) * np.exp(normal(random, 130, 1) * 5)
    whole = run("Product", x, codes, scales, threads=3)
    parts = [run("Product", part, codes, scales, threads=1) for part in np.split(x, [0, 1, 3, 20])]
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_zeros_give_zeros_and_nan_is_not_hidden():
    codes, scales, _ = matrix(np.random.default_rng(4), 3, 32, 32)
    x = np.zeros((3, 32), np.float32)
    x[1, 5], x[2, 20] = np.nan, np.inf
    found = on_every_path(lambda: run("Product", x, codes, scales, None, np.ones(32, np.float32)))
    assert not found[0].any()
    assert np.isnan(found[1:]).all()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"x": ()}, "rank"),
        ({"x": (1, 1, 1, 2, 64)}, "rank"),
        ({"x": (2, 0)}, "width of x"),
        ({"x": (2, 65)}, "width of x"),
        ({"x": (2, 96), "codes": (5, 2, 48)}, "width of x"),
        ({"codes": (5, 64)}, "codes must be"),
        ({"codes": (5, 0, 32), "scales": (5, 0)}, "not empty"),
        ({"codes": (5, 2, 8)}, "4 or 8 bits"),
        ({"scales": (10,)}, "scales must be"),
        ({"bias": (4,)}, "bias"),
        ({"gains": (32,)}, "gains"),
        ({"residual": (1, 5)}, "residual"),
    ],
)
def test_a_wrong_shape_is_an_error(changes, reason):
    shapes = {"x": (2, 64), "codes": (5, 2, 32), "scales": (5, 2), "bias": (5,), "gains": (64,)}
    shapes |= {"residual": (2, 5)} | changes
    inputs = [np.ones(s, np.uint8 if name == "codes" else np.float32) for name, s in shapes.items()]
    with pytest.raises(InvalidArgument, match=f"Product: .*{reason}"):
        run("Product", *inputs)


def test_gate_and_up_must_be_alike():
    random = np.random.default_rng(5)
    gate, up = matrix(random, 8, 64, 32, 8), matrix(random, 8, 64, 32, 4)
    with pytest.raises(InvalidArgument, match="same shape, block and bits"):
        run("GatedProduct", normal(random, 1, 64), *gate[:2], *up[:2])
