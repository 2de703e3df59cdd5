from pathlib import Path

import pytest

from earmark.engine.spec import tokens_that_fit
from earmark.errors import EarmarkError
from earmark.library import catalog, model_files
from earmark.library.recommend import recommended
from earmark.library.sources import Repository, is_valid_name, resolve

CHECKPOINT = ["config.json", "tokenizer.json", "model.safetensors"]


def variant(folder):
    return [f"{folder}/{name}" for name in ("genai_config.json", "model.onnx")]


def test_the_catalogue_holds_the_public_names_once_each():
    names = [entry.name for entry in catalog.entries()]
    assert len(set(names)) == len(names)
    assert all(map(is_valid_name, names))
    assert set(names) >= {
        *("smollm2-135m", "smollm2-360m", "smollm2-1.7b"),
        *("qwen3-0.6b", "qwen3-1.7b", "qwen3-4b", "granite-3.1-2b", "smollm3-3b"),
    }


def test_the_default_comes_first_and_has_a_successor():
    assert catalog.entries()[0] == catalog.find(catalog.DEFAULT)
    assert catalog.after("qwen3-1.7b").name == "smollm2-1.7b"
    assert catalog.after(catalog.entries()[-1].name) is None
    assert catalog.after("unknown") is None
    assert catalog.find("unknown") is None


@pytest.mark.parametrize(
    ("free_gb", "refused", "name"),
    [
        (5, [], "smollm3-3b"),
        (5, ["smollm3-3b"], "qwen3-1.7b"),
        (2.5, [], "qwen3-0.6b"),
        (1.5, [], "smollm2-360m"),
        (0, [], "smollm2-135m"),
    ],
)
def test_the_best_model_that_fits_the_memory_is_recommended(free_gb, refused, name):
    assert recommended(int(free_gb * 10**9), tokens_that_fit, refused).name == name


@pytest.mark.parametrize(
    ("text", "source", "name"),
    [
        ("Acme/Chat-1B", Repository("Acme/Chat-1B"), "chat-1b"),
        ("acme/chat/cpu/int4", Repository("acme/chat", "main", "cpu/int4"), "chat"),
        ("https://huggingface.co/acme/chat/tree/v2/", Repository("acme/chat", "v2"), "chat"),
    ],
)
def test_a_repository_can_be_given_in_several_ways(text, source, name):
    assert resolve(text) == (source, name)


def test_a_catalogue_models_repository_is_that_model():
    assert resolve("HuggingFaceTB/SmolLM2-360M-Instruct") == resolve("smollm2-360m")


@pytest.mark.parametrize(("folder", "name"), [("My Model (2)", "my-model-2"), ("模型", "model")])
def test_a_folder_gives_a_plain_name(tmp_path, folder, name):
    (tmp_path / folder).mkdir()
    assert resolve(str(tmp_path / folder)) == ((tmp_path / folder).resolve(), name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not a folder"),
        ("qwen", "one of smollm3-3b"),
        ("./gone/model", "is not a folder"),
        ("~nobody-at-all/model", "is not a folder"),
        ("private/typo", "There is no folder private/typo"),
        ("private/model.gguf", "is a file"),
    ],
)
def test_a_mistyped_source_is_not_taken_for_a_repository(tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    Path("private").mkdir()
    Path("private/model.gguf").touch()
    with pytest.raises(EarmarkError, match=cause):
        resolve(text)


def test_only_what_the_converter_reads_is_taken_from_a_checkpoint():
    extras = ["onnx/model.onnx", "pytorch_model.bin", "consolidated.safetensors", ".gitattributes"]
    assert sorted(model_files.select([*CHECKPOINT, *extras], "it").files) == sorted(CHECKPOINT)


def test_the_choice_between_cpu_variants_is_stated_and_can_be_made_by_hand():
    paths = [*variant("cpu/int4"), *variant("cpu/int4-acc-level-4"), *variant("gpu/int4")]
    selection = model_files.select(paths, "it")
    assert selection.folder == "cpu/int4-acc-level-4"
    assert selection.notes == (
        "Of its CPU variants, cpu/int4-acc-level-4 was taken, not cpu/int4.",
    )
    assert model_files.select(paths, "it", "cpu/int4").folder == "cpu/int4"


def test_a_variant_at_the_top_leaves_out_those_below_it():
    paths = ["genai_config.json", "model.onnx", *variant("cuda"), "model.safetensors"]
    assert model_files.select(paths, "it").files == ("genai_config.json", "model.onnx")


def test_a_checkpoint_is_converted_when_no_variant_suits_the_cpu():
    assert not model_files.select([*CHECKPOINT, *variant("cuda")], "it").ready_made


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (variant("cuda/int4"), "no variant for the CPU, only cuda/int4"),
        (["config.json", "onnx/model.onnx"], r"\.onnx files are not enough"),
        (["model.gguf"], r"\.gguf files are not enough"),
        (["model.safetensors"], r"no config\.json"),
        (["config.json", "model-1-of-2.safetensors"], r"no model\.safetensors\.index\.json"),
        ([], "holds no model"),
    ],
)
def test_a_source_with_no_usable_model_says_what_it_lacks(paths, cause):
    with pytest.raises(EarmarkError, match=cause):
        model_files.select(paths, "it")
