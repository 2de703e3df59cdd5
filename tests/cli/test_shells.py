"""What a shell may hand a command: empty paths, patterns, and streams that are closed or full."""

import json
import shlex
import subprocess
import sys
from unittest.mock import Mock

import pytest

from earmark.cli import path_arguments
from earmark.cli.terminal import Terminal


def test_an_empty_path_is_not_the_working_folder(earmark):
    for arguments in (
        [""],
        ["read", ""],
        ["ask", "Hello", "--doc", ""],
        ["serve", "--doc", ""],
        ["compare", "", "new.txt"],
        ["chats", "export", "1", "--out", ""],
        ["matters", "create", "Acme", "--doc", ""],
        ["review", "--questions", "", "--doc", ".", "--out", "a.csv"],
    ):
        assert earmark(*arguments) == 1
        assert earmark.err.startswith("A path is empty")


def test_a_pattern_is_expanded_where_the_shell_does_not(earmark, tmp_path, monkeypatch):
    folder = tmp_path / "cases [2024]"
    folder.mkdir()
    for name in ("a.txt", "b.txt"):
        (folder / name).write_text(f"The deposit of {name} is due.")
    monkeypatch.setattr(path_arguments, "_SHELL_EXPANDS", False)
    found = earmark.json("search", "deposit", "--doc", folder / "*.txt")
    assert {passage["document"] for passage in found} == {"a.txt", "b.txt"}
    assert earmark("read", folder / "?.txt") == 1 and "matches 2 files" in earmark.err
    assert earmark("read", folder / "*.pdf") == 1 and "*.pdf" in earmark.err


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("chats list --json >/dev/full", 1, "Cannot write to standard output: No space left"),
        ("--help >/dev/full", 1, "Cannot write to standard output: No space left"),
        ("chats list --json >&-", 1, "Cannot write to standard output: it is closed"),
        ("ask - <&-", 1, "The question is empty"),
        ("ask - 0>/dev/null", 1, "Cannot read standard input"),
        ("chats list --json 2>&-", 0, ""),
    ],
)
def test_a_stream_that_is_full_or_closed_gets_one_sentence(command, status, said):
    line = f"{shlex.quote(sys.executable)} -m earmark {command}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (status, status)
    assert done.stderr.startswith(said)


def test_json_holds_no_raw_control_character(capsys):
    value = {"name\x9b": "ø\x1b\x7f\x85\\\x9d"}
    Terminal(as_json=True).result(value, "")
    written = capsys.readouterr().out
    assert json.loads(written) == value and written.replace("\n", "").isprintable()


def test_nor_does_a_complaint_about_the_arguments(earmark):
    assert earmark("read", "a.txt", "b\x9b31m.txt") == 2
    assert "b\\x9b31m.txt" in earmark.err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows calls such a name invalid")
def test_a_name_that_is_too_long_gets_one_sentence(earmark):
    assert earmark("compare", "a.txt", "b.txt", "--out", "x" * 300 + ".json") == 1
    assert earmark.err.endswith("is too long.\n")


def test_a_recovery_key_that_cannot_be_shown_is_not_lost_in_silence(
    earmark, monkeypatch, quick_passphrases
):
    monkeypatch.setenv("EARMARK_PASSPHRASE", "correct horse battery")
    monkeypatch.setattr("earmark.cli.terminal.write_out", Mock(side_effect=BrokenPipeError))
    assert earmark("lock", "on") == 1
    assert "The lock is on" in earmark.err and "change --recovery-key" in earmark.err
