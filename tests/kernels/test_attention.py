"""Attention and its cache, against numpy and on every path."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from tests.kernels.operators import normal, on_every_path, relative_error, rms_norm, run


@dataclass
class Layer:
    heads: int = 6
    kv_heads: int = 2
    size: int = 32
    tokens: int = 600
    rotates: bool = True
    norms: bool = False
    scale: float | None = None

    def __post_init__(self):
        self.random = random = np.random.default_rng(self.size)
        self.qkv = normal(random, 1, self.tokens, (self.heads + 2 * self.kv_heads) * self.size)
        angles = normal(random, self.tokens, self.size // 2)
        self.tables = [np.cos(angles), np.sin(angles)] if self.rotates else [None, None]
        self.gains = list(normal(random, 2, self.size) * 0.2 + 1) if self.norms else [None, None]

    def new_cache(self, spare=0):
        """Of random bytes, so that some of the unused scales are NaN."""
        shape = (2, 1, self.kv_heads, -(-self.tokens // 32) * 32 + spare, self.size + 4)
        return list(self.random.choice(np.array([-1, -1, 127, 0, 66], np.int8), shape))

    def attend(self, cache, start, end, qkv=None, **options):
        qkv = self.qkv[:, start:end] if qkv is None else qkv
        inputs = (qkv, *cache, np.array([end]), *self.tables, *self.gains)
        options |= {"scale": self.scale} if self.scale else {}
        y, *cache[:] = run("Attention", *inputs, epsilon=0.1, **options)
        return y[0]

    def expected(self):
        heads = self.qkv[0].reshape(self.tokens, -1, self.size).transpose(1, 0, 2)
        *turned, values = np.split(heads, [self.heads, self.heads + self.kv_heads])
        for index, x in enumerate(turned):
            if self.norms:
                x = rms_norm(x, self.gains[index], 0.1)
            if self.rotates:
                (cos, sin), (first, second) = self.tables, np.split(x, 2, -1)
                x = np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)
            turned[index] = x
        keys, values = (np.repeat(x, self.heads // self.kv_heads, 0) for x in (turned[1], values))
        scores = turned[0] @ keys.transpose(0, 2, 1) * (self.scale or self.size**-0.5)
        weights = np.tril(np.exp(scores))
        mixed = weights / weights.sum(-1, keepdims=True) @ values
        return mixed.transpose(1, 0, 2).reshape(self.tokens, -1)


LAYERS = {
    "three chunks": {},
    "no rotation": {"rotates": False, "size": 128, "heads": 4, "kv_heads": 1, "tokens": 270},
    "head norms": {"norms": True, "size": 64, "tokens": 40},
    "a scale of its own": {"scale": 0.4, "size": 16, "tokens": 300},
    "no groups": {"heads": 3, "kv_heads": 3, "size": 80, "tokens": 64},
    "a group larger than a band": {"heads": 50, "kv_heads": 1, "size": 96, "tokens": 5},
    "the largest head": {"heads": 2, "size": 256, "tokens": 33},
}


@pytest.mark.parametrize("options", LAYERS.values(), ids=LAYERS)
def test_attention_is_within_the_error_of_an_int8_cache(options):
    layer = Layer(**options)
    found = on_every_path(lambda: layer.attend(layer.new_cache(), 0, layer.tokens))
    assert relative_error(found, layer.expected()) < 0.025


@pytest.mark.parametrize("rotates", [True, False])
def test_a_huge_key_gain_does_not_drown_the_other_dimensions(rotates):
    layer = Layer(norms=True, size=64, tokens=100, rotates=rotates)
    query_gains, key_gains = layer.gains
    query_gains[[5, 37]], key_gains[[5, 37]] = (0.01, 0), (100, -2)
    query_gains[[6, 38]] = key_gains[[7, 39]] = 0
    found = on_every_path(lambda: layer.attend(layer.new_cache(), 0, layer.tokens))
    assert relative_error(found, layer.expected()) < 0.025


@pytest.mark.parametrize("size", [16, 64])
def test_slices_and_rejected_drafts_leave_the_same_bits(size):
    layer = Layer(size=size)
    whole = layer.attend(layer.new_cache(), 0, 600, threads=1)
    cache, parts = layer.new_cache(spare=64), []
    for start, end in pairwise([0, 0, 1, 38, 250, 255, 256, 257, 500, 520, 521, 590, 600]):
        rejected = np.full_like(layer.qkv[:, :10], np.nan)
        layer.attend(cache, start, start + 10, rejected)
        parts.append(layer.attend(cache, start, end, threads=3))
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_entries_can_be_saved_and_restored_at_any_position():
    layer = Layer(size=80, tokens=300)
    cache, restored = layer.new_cache(), layer.new_cache(spare=32)
    whole = layer.attend(cache, 0, 300)
    for kind in (0, 1):
        spans = pairwise([0, 3, 3, 130, 291])
        saved = [run("ReadCache", cache[kind], np.array(span), kind=kind) for span in spans]
        entries = np.concatenate(saved, axis=2)
        assert entries.shape == (1, 2, 291, 84)
        for start, end in [(257, 291), (0, 33), (33, 257)]:
            inputs = (restored[kind], entries[:, :, start:end], np.array([start]))
            restored[kind] = run("WriteCache", *inputs, kind=kind)
    np.testing.assert_array_equal(layer.attend(restored, 291, 300), whole[291:])


def test_a_value_entry_is_its_codes_and_then_their_scale():
    layer = Layer(tokens=9)
    cache = layer.new_cache()
    layer.attend(cache, 0, 9)
    entries = run("ReadCache", cache[1], np.array([2, 9]), kind=1)[0, -1]
    values = (entries[:, :-4].view(np.uint8) - 128.0) * entries[:, -4:].view(np.float32)
    assert relative_error(values, layer.qkv[0, 2:, -32:]) < 0.01


@pytest.mark.parametrize(
    ("changes", "length", "reason"),
    [
        ({}, 2, "count the new tokens"),
        ({}, 33, "capacity"),
        ({}, 21, "too few positions"),
        ({"qkv": (2, 3, 96)}, 3, "qkv must be"),
        ({"qkv": (1, 3, 64)}, 3, "qkv must hold"),
        ({"qkv": (1, 3, 112)}, 3, "qkv must hold"),
        ({"keys": (1, 2, 30, 20)}, 3, "multiple of 32"),
        ({"keys": (1, 2, 32, 16)}, 3, "head size"),
        ({"keys": (1, 2, 32, 276)}, 3, "head size"),
        ({"keys": (1, 0, 32, 20)}, 3, "not empty"),
        ({"values": (1, 2, 64, 20)}, 3, "same shape"),
        ({"length": (0,)}, 3, "one number"),
        ({"sines": None}, 3, "both be"),
        ({"cosines": None}, 3, "both be"),
        ({"cosines": (20, 9), "sines": (20, 9)}, 3, "half as wide"),
        ({"gains": (8,)}, 3, "gains"),
    ],
)
def test_a_wrong_shape_or_length_is_an_error(changes, length, reason):
    shapes = {"qkv": (1, 3, 96), "keys": (1, 2, 32, 20), "values": (1, 2, 32, 20), "length": (1,)}
    shapes |= {"cosines": (20, 8), "sines": (20, 8), "gains": (16,)} | changes
    types = {"keys": np.int8, "values": np.int8, "length": np.int64}
    inputs = [s and np.full(s, length, types.get(name, np.float32)) for name, s in shapes.items()]
    with pytest.raises(InvalidArgument, match=f"Attention: .*{reason}"):
        run("Attention", *inputs)


CACHE = np.zeros((1, 2, 32, 20), np.int8)


@pytest.mark.parametrize(
    ("operator", "inputs", "kind", "reason"),
    [
        ("ReadCache", [[0, 1]], 2, "kind"),
        ("ReadCache", [[0]], 0, "span must be"),
        ("ReadCache", [[-1, 1]], 0, "within"),
        ("ReadCache", [[2, 1]], 0, "within"),
        ("ReadCache", [[0, 33]], 0, "within"),
        ("WriteCache", [CACHE[:, :1], [0]], 1, "entries must be"),
        ("WriteCache", [CACHE, [0, 0]], 1, "one number"),
        ("WriteCache", [CACHE, [1]], 1, "within"),
        ("WriteCache", [CACHE[:, :, :1], [-1]], 1, "within"),
        ("WriteCache", [CACHE[:, :, :1], [2**63 - 1]], 1, "within"),
    ],
)
def test_a_copy_outside_the_cache_is_an_error(operator, inputs, kind, reason):
    with pytest.raises(InvalidArgument, match=f"{operator}: .*{reason}"):
        run(operator, CACHE, *map(np.array, inputs), kind=kind)
