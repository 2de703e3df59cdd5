import datetime
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
from tests import tiny
from tests.library.folders import contents, cut, edit_json
from tests.library.reference import runtime_logits

from earmark.errors import Cancelled, EarmarkError
from earmark.library.convert.checkpoint import convert
from earmark.library.install import install
from earmark.library.installed import InstalledModel, ModelLibrary
from earmark.library.job import Install
from earmark.progress import ignore

FIRST_FORMAT = {
    "format": 1,
    "source": "acme/chat",
    "revision": None,
    "installed": "2026-12-25",
    "notes": ["A note."],
    "variants": {"cpu": {"folder": ".", "fingerprint": "ab", "size_bytes": 5, "context": 2048}},
}


@pytest.fixture
def library(home):
    return ModelLibrary(home / "models")


@pytest.fixture
def checkpoint(tmp_path):
    return tiny.write_checkpoint(tmp_path / "Tiny Chat")


@pytest.fixture
def ready(checkpoint, tmp_path):
    convert(checkpoint, tmp_path / "ready")
    return tmp_path / "ready"


@pytest.fixture
def stage(tmp_path):
    """Installs in this process, for the refusals that need no shelf."""
    return lambda source: install(
        Install(source, "it", tmp_path / "in", tmp_path / "out", False), ignore
    )


def place(library, name, record):
    (library.folder / name).mkdir(parents=True)
    (library.folder / name / "earmark.json").write_text(json.dumps(record))


def leftovers(library):
    return [name for name in contents(library.folder) if not name.startswith(".locks")]


def set_option(folder, **options):
    edit_json(
        folder / "genai_config.json",
        lambda config: config["model"]["decoder"]["session_options"].update(options),
    )


def test_a_checkpoint_is_installed_runs_and_is_removed(library, checkpoint):
    before = contents(checkpoint)
    assert library.installed() == []
    model = library.add(str(checkpoint))
    assert (model.name, model.context, model.source) == ("tiny-chat", 2048, str(checkpoint))
    assert model.size_bytes == sum(
        len(content) for name, content in contents(model.folder).items() if name != "earmark.json"
    )
    assert ModelLibrary(library.folder).installed() == [model] == [library.find("tiny-chat")]
    assert runtime_logits(model.folder, [1, 2, 3], 3).shape == (1, 261)
    library.remove("tiny-chat")
    assert library.find("tiny-chat") is None
    assert leftovers(library) == []
    assert contents(checkpoint) == before


def test_a_ready_made_folder_is_copied_and_left_as_it_was(library, ready):
    before = contents(ready)
    model = library.add(str(ready), name="Mine")
    assert contents(ready) == before
    shutil.rmtree(ready)
    assert contents(model.folder).items() >= before.items()
    assert runtime_logits(model.folder, [1, 2, 3], 3).shape == (1, 261)


def test_the_fingerprint_follows_the_content_and_not_the_place(library, checkpoint, tmp_path):
    first = library.add(str(checkpoint))
    carried = ModelLibrary(tmp_path / "another computer").add(str(first.folder), name="copy")
    assert carried.fingerprint == first.fingerprint
    tiny.write_checkpoint(checkpoint, seed=1)
    retrained = library.add(str(checkpoint))
    assert retrained.fingerprint != first.fingerprint
    edit_json(checkpoint / "tokenizer.json", lambda t: t.update(normalizer={"type": "Lowercase"}))
    retokenized = library.add(str(checkpoint))
    assert retokenized.fingerprint != retrained.fingerprint
    assert library.installed() == [retokenized]


def test_a_failed_reinstall_keeps_the_installed_model(library, checkpoint):
    model = library.add(str(checkpoint))
    before = contents(model.folder)
    cut(checkpoint / "model.safetensors", -10)
    with pytest.raises(EarmarkError, match="cut off"):
        library.add(str(checkpoint))
    assert contents(model.folder) == before


def test_an_adapted_template_is_noted(library, checkpoint):
    strict = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    (checkpoint / "chat_template.jinja").write_text(strict + tiny.TEMPLATE)
    assert "system" in " ".join(library.add(str(checkpoint)).notes)


def test_stopping_at_the_last_step_leaves_nothing(library, checkpoint):
    def stop(progress):
        if progress.label.startswith("Finishing"):
            assert library.installed() == []
            raise Cancelled

    with pytest.raises(Cancelled):
        library.add(str(checkpoint), report=stop)
    assert leftovers(library) == []


def test_the_death_of_the_converter_is_explained(library, checkpoint):
    others = set(psutil.Process().children())

    def kill(progress):
        if progress.label.startswith("Converting"):
            for child in set(psutil.Process().children()) - others:
                child.kill()

    with pytest.raises(EarmarkError, match="Installing tiny-chat failed: it "):
        library.add(str(checkpoint), report=kill)
    assert leftovers(library) == []


@pytest.mark.parametrize(
    "name", ["", "..", "../x", "a/b", "a\\b", ".locks", "C:x", "nul", "x" * 65]
)
def test_a_name_cannot_leave_the_shelf(library, checkpoint, name):
    assert library.find(name) is None
    with pytest.raises(EarmarkError, match="cannot be a model's name"):
        library.add(str(checkpoint), name=name)
    with pytest.raises(EarmarkError, match="cannot be a model's name"):
        library.remove(name)


def test_a_name_is_not_taken_from_another_model(library, checkpoint):
    place(library, "chat", FIRST_FORMAT)
    with pytest.raises(EarmarkError, match="already installed, from acme/chat"):
        library.add(str(checkpoint), name="chat")


def test_a_folder_that_earmark_did_not_make_is_never_touched(library, checkpoint):
    theirs = tiny.write_checkpoint(library.folder / "theirs")
    before = contents(theirs)
    with pytest.raises(EarmarkError, match="in the way"):
        library.add(str(checkpoint), name="theirs")
    with pytest.raises(EarmarkError, match="No model named theirs"):
        library.remove("theirs")
    assert contents(theirs) == before


def test_the_first_format_opens_even_with_later_additions(library):
    variants = {**FIRST_FORMAT["variants"], "cuda": {"folder": "cuda"}}
    place(library, "chat", {**FIRST_FORMAT, "variants": variants, "colour": "red"})
    day = datetime.date(2026, 12, 25)
    assert library.find("chat") == InstalledModel(
        "chat", library.folder / "chat", "acme/chat", "ab", day, 5, 2048, ("A note.",)
    )


@pytest.mark.parametrize(
    ("record", "cause"), [({"format": 2}, "newer Earmark"), ({"format": 1}, "damaged")]
)
def test_an_unreadable_record_is_reported_and_hides_no_other_model(library, caplog, record, cause):
    place(library, "good", FIRST_FORMAT)
    place(library, "bad", record)
    assert [model.name for model in library.installed()] == ["good"]
    assert cause in caplog.text
    assert cause in library.damaged()["bad"]
    with pytest.raises(EarmarkError, match=cause):
        library.find("bad")
    library.remove("bad")
    assert library.damaged() == {}


def test_native_code_needs_consent(library, ready):
    set_option(ready, custom_ops_library="ops.so")
    with pytest.raises(EarmarkError, match=r"custom_ops_library, 'ops\.so'"):
        library.add(str(ready))
    assert leftovers(library) == []
    assert library.add(str(ready), allow_native_code=True).name == "ready"


@pytest.mark.parametrize(
    "setting",
    [
        '"vision": {"pipeline": [{"a": {"session_options": {"custom_ops_library": "x"}}}]}',
        '"decoder": {"session_options": {"custom_ops_library": "x"}}',  # a repeated key
        '"decoder": {"session_options": {"custom_ops_libr\\u0061ry": "x"}}',
    ],
)
def test_native_code_is_found_anywhere_in_the_config(stage, ready, setting):
    config = ready / "genai_config.json"
    config.write_text(config.read_text().replace('"type"', f'{setting}, "type"'))
    with pytest.raises(EarmarkError, match="custom_ops_library"):
        stage(ready)


def name_graph(folder, name):
    edit_json(folder / "genai_config.json", lambda c: c["model"]["decoder"].update(filename=name))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: cut(f / "model.onnx.data", -1), "model.onnx.data, is cut off"),
        (lambda f: (f / "model.onnx.data").unlink(), "model.onnx.data, is missing"),
        (lambda f: cut(f / "model.onnx", 500), "model.onnx is cut off"),
        (lambda f: cut(f / "model.onnx", 0), "model.onnx is empty"),
        (lambda f: (f / "model.onnx").unlink(), "model.onnx, is missing"),
        (lambda f: (f / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda f: cut(f / "tokenizer.json", 500), "tokenizer"),
        (lambda f: (f / "tokenizer_config.json").write_text("{}"), "no chat template"),
        (lambda f: (f / "genai_config.json").write_text("{}"), "describes no decoder"),
        (lambda f: name_graph(f, "../ready/model.onnx"), "not a file inside"),
        (lambda f: set_option(f, provider_options=[{"Quantum": {}}]), "built for Quantum"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_ready_made_folder_is_refused_with_the_cause(stage, ready, damage, cause):
    damage(ready)
    with pytest.raises(EarmarkError, match=cause):
        stage(ready)


def test_a_full_disk_is_noticed_before_anything_is_written(stage, ready, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2_000_000))
    with pytest.raises(EarmarkError, match="of disk space, and only 2 MB is free"):
        stage(ready)
    assert contents(tmp_path / "out") == {}


def test_the_heavy_libraries_stay_out_of_the_calling_process(library, checkpoint):
    script = (
        "import sys; from earmark.library.installed import HubRefused, ModelLibrary;"
        "ModelLibrary(sys.argv[1]).add(sys.argv[2]);"
        "print({'numpy', 'onnx', 'onnx_ir', 'huggingface_hub'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, library.folder, checkpoint]
    assert subprocess.check_output(command, text=True).strip() == "set()"
