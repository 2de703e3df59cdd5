"""What stays on disk, and who can read it."""

import os
import subprocess
import sys

import pytest
from tests.scripted import install_tiny

import earmark
from earmark.cli.main import main
from earmark.paths import Paths

BRIEFLY = {"max_tokens": 4, "temperature": 0}


def holding(home, word):
    """The index keeps three letters at a time, so a rare run of three is looked for too."""
    files = (f for f in home.rglob("*") if f.is_file() and "models" not in f.parts)
    needles = (word.encode(), word[:3].encode())
    return {f.name for f in files if f.suffix != ".kv" and any(map(f.read_bytes().count, needles))}


@pytest.fixture
def assistant():
    install_tiny(Paths.locate())
    with earmark.Assistant(threads=1, device="cpu") as opened:
        yield opened


@pytest.fixture
def memo(tmp_path):
    path = tmp_path / "жжж.txt"
    path.write_text("The code word is ξξξξξ.\n\n" * 40, encoding="utf-8")
    before = path.read_bytes(), path.stat().st_mtime_ns
    yield path
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


def test_a_deleted_chat_leaves_no_byte_but_what_another_chat_uses(assistant, memo, home):
    first, second = assistant.new_chat([memo]), assistant.new_chat([memo])
    first.ask("Is the code word ששששש?", **BRIEFLY)
    second.ask("What is the code word?", **BRIEFLY)
    assert holding(home, "ששששש") and len(holding(home, "ξξξξξ")) >= 2

    assert main(["chats", "delete", first.id, "--yes"]) == 0
    assert not holding(home, "ששששש") and holding(home, "ξξξξξ")
    assert list(Paths.locate().blocks.iterdir())
    assistant.close()
    assert main(["chats", "delete", second.id, "--yes"]) == 0
    assert not holding(home, "ξξξξξ") and not holding(home, "жжж")
    assert not list(Paths.locate().blocks.iterdir())


def test_a_removed_document_leaves_no_byte(assistant, memo, home):
    chat = assistant.new_chat([memo], grounding="whole")
    chat.ask("What is the code word?", **BRIEFLY)
    chat.remove_document(memo.name)
    assert not holding(home, "ξξξξξ")


@pytest.mark.skipif(sys.platform == "win32", reason="the profile's own rights apply there")
def test_whatever_the_umask_only_the_owner_can_read(memo, home):
    before = os.umask(0)
    try:
        install_tiny(Paths.locate())
        assert main(["ask", "Code word?", "--doc", str(memo), "--max-tokens", "2"]) == 0
        assert main(["cache", "limit", "1GB"]) == 0
    finally:
        os.umask(before)
    ours = [path for path in home.rglob("*") if "models" not in path.parts]
    assert len(ours) > 8 and [path for path in ours if path.stat().st_mode & 0o077] == []


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the dialog is the system's")
def test_the_file_dialog_keeps_no_list_of_folders(tmp_path):
    code = (
        "from PySide6.QtWidgets import QApplication, QFileDialog; import shiboken6;"
        "from earmark.gui.widgets.dialogs import file_dialog; app = QApplication([]);"
        "it = file_dialog(None, '', QFileDialog.FileMode.ExistingFile); it.show();"
        "shiboken6.delete(it)"
    )
    places = {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    subprocess.run([sys.executable, "-c", code], env=os.environ | places, check=True)
    assert not list(tmp_path.rglob("*.conf"))
