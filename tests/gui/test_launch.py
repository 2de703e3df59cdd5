import ctypes
import subprocess
import sys

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication, QLabel

from earmark.errors import EarmarkError
from earmark.gui import display
from earmark.gui.application import OpenWith
from earmark.gui.instance import Instance
from earmark.gui.launch import open_window

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems have a display")


@pytest.fixture
def no_display(monkeypatch):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@linux_only
def test_with_no_display_the_user_is_pointed_to_ask(no_display):
    with pytest.raises(EarmarkError, match=r"no display.*earmark ask"):
        open_window([])


@linux_only
@pytest.mark.parametrize("lacking", ["the X plugin", "Qt itself"])
def test_missing_libraries_are_named_with_the_command(no_display, monkeypatch, lacking):
    def fail(*_):
        raise OSError("libEGL.so.1: not found")

    monkeypatch.setattr(display, "missing_packages", lambda: ["libegl1", "libxcb-cursor0"])
    if lacking == "the X plugin":
        monkeypatch.setenv("DISPLAY", "unused")
        monkeypatch.setattr(ctypes, "CDLL", fail)
    else:
        monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
        monkeypatch.setitem(sys.modules, "earmark.gui.application", type(sys)("without_run"))
    with pytest.raises(EarmarkError, match="sudo apt-get install libegl1 libxcb-cursor0"):
        open_window([])


@pytest.mark.parametrize("damaged", ["settings", "database"])
def test_a_damaged_file_is_explained_in_a_dialog_and_left_alone(qapp, paths, damaged):
    path, shown = getattr(paths, damaged), []
    path.parent.mkdir(parents=True)
    path.write_bytes(b"not what it should be" * 100)

    def read_and_close():
        if dialog := QApplication.activeModalWidget():
            watch.stop()
            shown.extend(label.text() for label in dialog.findChildren(QLabel))
            dialog.reject()

    watch = QTimer(interval=10, timeout=read_and_close)
    watch.start()
    with pytest.raises(EarmarkError) as failure:
        open_window([])
    assert str(failure.value) in shown and str(path) in str(failure.value)
    assert path.read_bytes() == b"not what it should be" * 100


def test_a_second_launch_hands_its_files_to_the_first(qtbot, paths, tmp_path):
    first = Instance(paths)
    assert first.claim([])
    with qtbot.waitSignal(first.launched_again) as handed:
        assert open_window([tmp_path / "用户.pdf"]) == 0
        QApplication.processEvents()  # the first is still starting
        first.attend()
    assert handed.args == [[tmp_path / "用户.pdf"]]
    first.release()


def test_the_lock_of_a_killed_launch_clears_itself(qapp, paths):
    killed = (
        "import os; from earmark.gui.instance import Instance; from earmark.paths import Paths;"
        "first = Instance(Paths.locate()); first.claim([]); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], check=True, capture_output=True)
    assert (paths.data / "window.lock").exists()
    later = Instance(paths)
    assert later.claim([])
    later.release()


def test_files_that_arrive_as_events_open_in_one_chat(user, tmp_path):
    opener = OpenWith(user.window)
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text(name)
        opener.eventFilter(user.window, QFileOpenEvent(str(tmp_path / name)))
    assert user.wait(lambda: len(user.window.conversation.attachments) == 2)


def test_the_frame_needs_none_of_the_heavy_modules():
    code = "import sys, earmark.cli.main, earmark.gui.application; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"earmark.chat", "numpy", "jinja2", "markdown_it", "sqlite3"} & set(loaded)
