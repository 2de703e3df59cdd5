"""The Debian package, and the window on a real X server."""

import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from tests.desktop import desktop, eventually, output
from tests.documents.fixtures import write_pdf

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are for the Linux build")
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def deb(dist):
    return max(dist.glob("earmark_*.deb"), key=lambda file: file.stat().st_mtime)


@pytest.fixture
def display(monkeypatch):
    with desktop() as name:
        monkeypatch.setenv("DISPLAY", name)
        yield name


@pytest.fixture
def window(with_model, display):
    with with_model.start(DISPLAY=display, LD_LIBRARY_PATH="/the/users/own") as process:
        try:
            eventually(lambda: shown(process))
            yield process
        finally:
            process.kill()


def shown(process):
    assert process.poll() is None, process.stderr.read()
    return output("xdotool", "search", "--onlyvisible", "--pid", str(process.pid)).split()


def generator_of(process):
    children = psutil.Process(process.pid).children()
    return next((c for c in children if "libonnxruntime-genai" in files_mapped(c.pid)), None)


def files_mapped(pid):
    return output("cat", f"/proc/{pid}/maps")


def test_a_second_launch_hands_a_pdf_to_the_window_which_answers(app, window, display):
    path = write_pdf(app.folder / "handed over.pdf", ["The keys are due on Friday."])
    (first,) = shown(window)
    eventually(lambda: generator_of(window))
    output("xdotool", "windowminimize", first)
    eventually(lambda: not shown(window))
    app.run(path, DISPLAY=display)
    eventually(lambda: output("xdotool", "getactivewindow").strip() == first)

    def chat():
        chats = [app.json("chats", "show", chat["id"]) for chat in app.json("chats", "list")[:1]]
        return next((c for c in chats if c["documents"] == [path.name]), None)

    eventually(chat)
    output("xdotool", "type", "When are the keys due?")
    output("xdotool", "key", "Return")
    (turn,) = eventually(lambda: [turn for turn in chat()["turns"] if turn["text"]])
    assert turn["question"] == "When are the keys due?"

    generator = generator_of(window)
    window.terminate()
    assert window.wait(60) == 0 and "Traceback" not in window.stderr.read()
    assert not generator.is_running()


def test_it_loads_nothing_from_the_checkout_or_its_python(window):
    generator = eventually(lambda: generator_of(window))
    for mapped in (files_mapped(window.pid), files_mapped(generator.pid)):
        assert "_internal/libpython" in mapped
        assert f"{ROOT}/" not in mapped and f"{sys.base_prefix}/lib/python" not in mapped
    assert "libQt6" not in files_mapped(generator.pid)


def test_programs_that_it_starts_get_the_users_library_path(window):
    """The generator is one. Its own loader has put the bundle first, once."""
    inherited = eventually(lambda: generator_of(window)).environ()
    assert inherited["LD_LIBRARY_PATH_ORIG"] == "/the/users/own"
    assert "QT_PLUGIN_PATH" not in inherited
    assert inherited["ORT_DISABLE_TELEMETRY"] == "1"


def test_the_package_has_a_command_a_menu_entry_and_an_icon(deb, tmp_path):
    subprocess.run(["dpkg-deb", "--extract", deb, tmp_path], check=True)
    entry = tmp_path / "usr/share/applications/earmark.desktop"
    subprocess.run(["desktop-file-validate", entry], check=True)
    assert re.search(r"^MimeType=.*application/pdf;", entry.read_text(), re.M)
    assert (tmp_path / "usr/share/icons/hicolor/48x48/apps/earmark.png").is_file()
    command = tmp_path / (tmp_path / "usr/bin/earmark").readlink().relative_to("/")
    assert output("dpkg-deb", "--field", deb, "Version").strip() in output(command, "--version")
    needs = output("dpkg-deb", "--field", deb, "Depends")
    assert "libc6 (>=" in needs and "libxkbcommon-x11-0" in needs and "python" not in needs


def test_the_downloads_are_under_300_mb(dist, deb):
    assert all(file.stat().st_size < 300e6 for file in (deb, *dist.glob("*.tar.gz")))


def test_the_licences_are_those_of_what_is_inside(app):
    folder = app.program.parent / "licences"
    names = {each.name.lower().replace("_", "-") for each in folder.iterdir()}
    assert {"python", "onnxruntime-genai", "opencv-python-headless", "tokenizers"} <= names
    assert {"libheif", "libde265"} <= names and not list(app.program.parent.rglob("*x265*"))
    assert not names & {"torch", "transformers", "matplotlib", "pytest", "mypy", "setuptools"}
    assert "LESSER GENERAL PUBLIC" in next(folder.glob("[Pp]y[Ss]ide6*/LGPL-3")).read_text()
    assert list(folder.glob("pypdfium2/**/pdfium.txt")) and list(folder.glob("rapidocr/MODEL*"))
