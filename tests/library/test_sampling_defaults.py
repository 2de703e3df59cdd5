import datetime
from pathlib import Path

import pytest

from earmark.library import catalog
from earmark.library.manifest import InstalledModel
from earmark.library.sampling_defaults import sampling_defaults


def installed(name, source="/a/folder"):
    return InstalledModel(name, Path(name), source, "", datetime.date(2020, 1, 1), 0, 0, ())


@pytest.mark.parametrize(
    ("model", "thinking", "expected"),
    [
        (installed("smollm3-3b"), False, (0.6, 0.95, 40)),
        (installed("smollm3-3b-int8"), True, (0.6, 0.95, 40)),
        (installed("mine", "onnx-community/Qwen3-4B-ONNX/cpu"), False, (0.7, 0.8, 20)),
        (installed("qwen3-1.7b"), True, (0.6, 0.95, 20)),
        (installed("smollm2-360m-instruct"), False, (0.2, 0.9, 40)),
        (installed("qwen3-4billion"), False, (0.3, 0.9, 40)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_model_is_sampled_as_its_maker_advises(model, thinking, expected):
    found = sampling_defaults(model, thinking=thinking)
    assert (found.temperature, found.top_p, found.top_k) == expected


def test_every_catalogue_model_has_a_budget_for_thinking():
    for entry in catalog.entries():
        assert sampling_defaults(installed(entry.name), thinking=True).thinking_tokens > 0
