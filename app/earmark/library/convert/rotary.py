"""Rotary position tables, plain and scaled."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.errors import EarmarkError

_Doubles = NDArray[np.float64]
_Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Rotary:
    """How far each pair of a head's channels turns for each position, in radians."""

    speeds: tuple[float, ...]
    amplitude: float

    @classmethod
    def from_config(cls, config: _Settings, head_size: int, context: int) -> "Rotary":
        """Reads both spellings: `rope_scaling` beside `rope_theta`, and `rope_parameters`."""
        given = config.get("rope_scaling") or config.get("rope_parameters") or {}
        if not isinstance(given, dict) or any(isinstance(v, dict) for v in given.values()):
            raise EarmarkError("Earmark cannot convert rotary settings that differ by layer.")
        settings = {"rope_theta": 10_000.0, "original_max_position_embeddings": context}
        for source in (config, given):
            settings |= {key: value for key, value in source.items() if value is not None}
        kind = str(given.get("rope_type") or given.get("type") or "default")
        if kind not in _SCALINGS:
            raise EarmarkError(
                f"Earmark cannot convert the rotary scaling {kind!r}. "
                f"It knows {', '.join(_SCALINGS)}."
            )
        if settings.get("partial_rotary_factor", 1) != 1:
            raise EarmarkError("Earmark cannot convert a model with a partial_rotary_factor.")
        try:
            with np.errstate(all="raise"):
                plain = float(settings["rope_theta"]) ** (-np.arange(0, head_size, 2) / head_size)
                speeds, amplitude = _SCALINGS[kind](plain, settings)
        except KeyError as error:
            raise EarmarkError(f"The {kind} rotary scaling in config.json lacks {error}.") from None
        except (ArithmeticError, TypeError, ValueError) as error:
            raise EarmarkError(f"The rotary settings in config.json are wrong: {error}.") from error
        return cls(tuple(speeds.tolist()), amplitude)

    def tables(self, context: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Cosines and sines, each [context, head size / 2]."""
        # In float32, because that is how the angles were rounded when the model was trained.
        angles = np.outer(np.arange(context, dtype=np.float32), np.array(self.speeds, np.float32))
        amplitude = np.float32(self.amplitude)
        return np.cos(angles) * amplitude, np.sin(angles) * amplitude


def _plain(speeds: _Doubles, settings: _Settings) -> tuple[_Doubles, float]:
    return speeds, 1.0


def _linear(speeds: _Doubles, settings: _Settings) -> tuple[_Doubles, float]:
    return speeds / settings["factor"], 1.0


def _llama3(speeds: _Doubles, settings: _Settings) -> tuple[_Doubles, float]:
    """Slows the channels that turned only a few times within the original context."""
    turns = speeds * settings["original_max_position_embeddings"] / math.tau
    few, many = settings["low_freq_factor"], settings["high_freq_factor"]
    slowed = np.interp(turns, [few, many], [1, 0])
    return _slow(speeds, slowed, settings["factor"]), 1.0


def _yarn(speeds: _Doubles, settings: _Settings) -> tuple[_Doubles, float]:
    """The same idea, blended by channel number, with sharper attention to make up for it."""
    original, pairs = settings["original_max_position_embeddings"], len(speeds)
    factor = settings.get("factor") or settings["max_position_embeddings"] / original

    def pair_that_turns(times: float) -> float:
        return pairs * math.log(original / (times * math.tau), settings["rope_theta"])

    def gain(strength: float) -> float:
        return 1 + 0.1 * strength * math.log(max(factor, 1))

    first = pair_that_turns(settings.get("beta_fast") or 32)
    last = pair_that_turns(settings.get("beta_slow") or 1)
    if settings.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * pairs - 1)
    slowed = np.clip((np.arange(pairs) - first) / (last - first or 0.001), 0, 1)
    amplitude = gain(1)
    if settings.get("mscale") and settings.get("mscale_all_dim"):
        amplitude = gain(settings["mscale"]) / gain(settings["mscale_all_dim"])
    return _slow(speeds, slowed, factor), float(settings.get("attention_factor", amplitude))


def _slow(speeds: _Doubles, share: _Doubles, factor: float) -> _Doubles:
    return speeds * (1 - share + share / factor)


_SCALINGS: dict[str, Callable[[_Doubles, _Settings], tuple[_Doubles, float]]] = {
    "default": _plain,
    "linear": _linear,
    "llama3": _llama3,
    "yarn": _yarn,
}
