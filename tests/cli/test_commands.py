"""The command line, on the real runtime and a tiny model."""

import io
import json
import signal
import subprocess
import sys

import pytest
from tests.documents.fixtures import write_pdf
from tests.library import real
from tests.scripted import install_tiny

from earmark.library.installed import HubRefused, ModelLibrary
from earmark.paths import Paths


@pytest.fixture
def lease(tmp_path):
    write_pdf(tmp_path / "lease.pdf", ["The lease ends on 31 March 2031.", "The tenant repairs."])
    return tmp_path / "lease.pdf"


def test_a_chat_from_its_first_question_to_its_deletion(earmark, tiny, lease, tmp_path):
    first = earmark.ask("When?", "--doc", lease, "--grounding", "whole")
    assert {"text", "finish", "seconds", "sources", "unsupported", "notices"} <= first.keys()
    assert (first["turn"], first["model"], first["device"]) == (1, "tiny", "cpu")
    assert first["coverage"] == {
        "documents": [{"name": "lease.pdf", "read": "whole", "note": None}],
        "dropped_turns": 0,
    }
    chat = first["chat"]
    lease.rename(tmp_path / "moved.pdf")
    tokens = earmark.ask("Who?", "--chat", chat)["tokens"]
    assert tokens["restored"] >= first["tokens"]["prompt"]
    assert tokens["prompt"] == tokens["reused"] + tokens["restored"] + tokens["computed"]

    earmark.json("chats", "rewind", chat, "--to", 1)
    assert earmark.ask("Why?", "--chat", chat)["turn"] == 2
    shown = earmark.json("chats", "show", chat)
    assert [turn["question"] for turn in shown["turns"]] == ["When?", "Why?"]
    assert (shown["branches"], shown["documents"]) == (2, ["lease.pdf"])
    assert [(c["id"], c["turns"]) for c in earmark.json("chats", "search", "who?")] == [(chat, 2)]
    earmark.json("chats", "export", chat, "--out", tmp_path / "chat.md")
    assert "Why?" in (tmp_path / "chat.md").read_text("utf-8")

    assert earmark("chats", "delete", chat) == 1
    assert earmark.json("cache", "info")["bytes"] > 0
    earmark.json("chats", "delete", chat, "--yes")
    assert earmark.json("chats", "list") == []
    assert earmark.json("cache", "info")["bytes"] == 0


def test_a_real_model_answers_from_a_pdf(earmark, lease, monkeypatch):
    real.smollm2()
    monkeypatch.setenv("EARMARK_MODELS", str(real.FOLDER))
    options = ["--model", real.NAME, "--temperature", 0, "--max-tokens", 24]
    assert earmark("ask", "When does the lease end?", "--doc", lease, *options) == 0
    assert "2031" in earmark.out
    assert "tokens reused" in earmark.err


def test_a_temporary_chat_writes_nothing(earmark, tiny, lease, home):
    before = set(home.rglob("*"))
    assert earmark.ask("When?", "--doc", lease, "--temporary")["tokens"]["computed"] > 0
    assert set(home.rglob("*")) == before


def test_the_saved_cache_can_be_refused_limited_and_cleared(earmark, tiny):
    earmark.ask("One", "--no-saved-cache")
    assert earmark.json("cache", "info")["bytes"] == 0
    earmark.ask("One")
    limited = earmark.json("cache", "limit", "0.5MB")
    assert 0 < limited["bytes"] <= limited["limit_bytes"] == 500_000
    assert earmark.json("cache", "clear")["bytes"] == 0
    assert len(earmark.json("chats", "list")) == 2


def test_the_question_can_come_from_standard_input(earmark, tiny, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Müller?\n".encode())))
    earmark.ask("-")
    assert earmark.json("chats", "list")[0]["title"] == "Müller?"


def test_a_changed_original_is_pointed_out_and_can_be_read_again(earmark, tiny, lease):
    chat = earmark.ask("When?", "--doc", lease)["chat"]
    write_pdf(lease, ["It ends in May."])
    assert any("has changed" in n for n in earmark.ask("Now?", "--chat", chat)["notices"])
    again = earmark.ask("Now?", "--chat", chat, "--doc", lease)
    assert not any("has changed" in notice for notice in again["notices"])
    assert len(again["coverage"]["documents"]) == 1


def test_an_unreadable_file_in_a_folder_is_named_in_the_coverage(earmark, tiny, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "good.txt").write_text("Rent is due.")
    (folder / "empty.txt").touch()
    documents = earmark.ask("Rent?", "--doc", folder)["coverage"]["documents"]
    assert {d["name"]: d["read"] for d in documents} == {
        "files/good.txt": "whole",
        "files/empty.txt": "none",
    }
    assert "1 of 2 read" in earmark.err


def test_read_gives_pages_and_warnings(earmark, lease):
    read = earmark.json("read", lease)
    assert read["pages"][1] == {"page": 2, "text": "The tenant repairs.", "ocr": False}
    assert (read["name"], read["warnings"]) == ("lease.pdf", [])


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["ask", "Q", "--doc", "missing.pdf"], 1, "no file or folder"),
        (["ask", "Q", "--chat", "nope"], 1, "no chat nope"),
        (["ask", "Q", "--model", "nope"], 1, "not installed"),
        (["ask", " "], 1, "empty"),
        (["ask", "\udcff"], 1, "not valid UTF-8"),
        (["ask", "Q", "--temperature", "nan"], 2, "must be a number"),
        (["ask", "Q", "--max-tokens", "0"], 2, "whole number from 1"),
        (["chat", "list"], 2, "Did you mean chats"),
        (["models", "default", "nope"], 1, "no model nope"),
    ],
)
def test_a_mistake_gets_its_cause_and_leaves_no_chat(earmark, tiny, arguments, status, cause):
    assert earmark(*arguments) == status
    assert (earmark.out, cause in earmark.err) == ("", True)
    assert earmark.json("chats", "list") == []


def test_when_the_hub_refuses_the_default_the_next_model_answers(earmark, monkeypatch):
    install_tiny(Paths.locate(), "warm")
    ModelLibrary(Paths.locate().models).remove("warm")

    def add(library, name, **_):
        if name == "smollm3-3b":
            raise HubRefused("The hub refused it.")
        return install_tiny(Paths.locate(), name)

    monkeypatch.setattr("earmark.host.model.free_memory", lambda: 16 * 10**9)
    monkeypatch.setattr(ModelLibrary, "add", add)
    assert earmark.ask("Hello")["model"] == "qwen3-1.7b"
    assert "6.2 GB" in earmark.err
    assert "refused it. Taking qwen3-1.7b instead" in earmark.err
    assert earmark("ask", "Hello", "--model", "smollm3-3b") == 1


def test_a_first_question_with_little_memory_takes_a_smaller_model(earmark, monkeypatch):
    install_tiny(Paths.locate(), "warm")
    ModelLibrary(Paths.locate().models).remove("warm")
    monkeypatch.setattr("earmark.host.model.free_memory", lambda: 2 * 10**9)
    monkeypatch.setattr(
        ModelLibrary, "add", lambda _, name, **__: install_tiny(Paths.locate(), name)
    )
    assert earmark.ask("Hello")["model"] == "smollm2-360m"
    assert "smollm3-3b needs more memory than is free" in earmark.err


def test_an_installed_model_answers_and_the_default_is_not_fetched(earmark, monkeypatch):
    install_tiny(Paths.locate(), "smollm2-360m")
    monkeypatch.setattr(ModelLibrary, "add", lambda *_, **__: pytest.fail("It downloaded."))
    assert earmark.ask("Hello")["model"] == "smollm2-360m"


def test_models_are_listed_chosen_and_removed(earmark, tiny):
    def default():
        return [model["name"] for model in earmark.json("models", "list") if model["default"]]

    earmark.json("models", "add", tiny.folder, "--name", "other")
    earmark.json("models", "default", "tiny")
    assert default() == ["tiny"]
    earmark.json("models", "remove", "tiny")
    assert default() == ["other"]
    earmark.json("models", "remove", "other")
    assert default() == ["smollm3-3b"]


def test_doctor_says_why_a_cache_cannot_be_saved(earmark, tiny):
    for record in (tiny.folder / "transfer.json", tiny.folder / "kernels.json"):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"obstacle": "it is odd"}))
    report = earmark.json("doctor")
    assert "cannot be saved, because it is odd" in report["models"][0]["reason"]
    assert [device["usable"] for device in report["devices"] if device["name"] == "cpu"] == [True]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_keeps_the_partial_reply(earmark, monkeypatch):
    real.smollm2()
    monkeypatch.setenv("EARMARK_MODELS", str(real.FOLDER))
    command = [sys.executable, "-m", "earmark", "ask", "Write a long story.", "--temperature", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        shown = process.stdout.read(5)
        process.send_signal(signal.SIGINT)
        shown += process.stdout.read()
    (turn,) = earmark.json("chats", "show", earmark.json("chats", "list")[0]["id"])["turns"]
    assert (process.returncode, turn["finish"]) == (130, "cancelled")
    assert shown.decode() == turn["text"] + "\n"


def test_a_lost_prepared_graph_is_made_again(earmark, tiny):
    (tiny.folder / "transfer.onnx").unlink()
    assert earmark.ask("Hello")["notices"] == []
    assert earmark.json("cache", "info")["bytes"] > 0


def test_a_damaged_default_model_is_named_and_another_can_be_chosen(earmark, tiny):
    install_tiny(Paths.locate(), "other")
    earmark.json("models", "default", "tiny")
    (tiny.folder / "earmark.json").write_text("{")
    for command in (["doctor"], ["models", "list"]):
        earmark.json(*command)
        assert "is damaged" in earmark.err
    assert earmark.json("models", "default", "other")["default"]


def test_a_question_without_its_command_is_no_traceback(earmark):
    assert earmark("Why? " * 80) == 1
    assert "earmark --help" in earmark.err
