"""Installing, upgrading and uninstalling, and what the app is made of."""

import re
import subprocess

import pytest
from tests.desktop import eventually
from wine import USER

FOLDER = rf"C:\users\{USER}\AppData\Local\Programs\Earmark"
ENTRY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\Earmark"
CLASSES = r"HKCU\Software\Classes"
VISUAL_CPP = re.compile(r"(msvcp|vcruntime|concrt|vcomp)\d")


def registry(windows, key):
    """All that is under the key, as text."""
    file = windows.documents / "exported.reg"
    windows.run("reg", "export", key, file.name, "/y")
    return file.read_text("utf-16").replace("\\\\", "\\").replace('\\"', '"')


def shortcuts(windows):
    return list(windows.wine.drive.glob("[uP]*/**/Start Menu/Programs/Earmark.lnk"))


def test_it_is_in_the_start_menu_the_list_of_apps_and_open_with(windows):
    (shortcut,) = shortcuts(windows)
    assert (
        shortcut.is_relative_to(windows.wine.profile) and b"earmarkw.exe" in shortcut.read_bytes()
    )
    assert rf'"UninstallString"=""{FOLDER}\uninstall.exe""' in registry(windows, ENTRY)
    classes = registry(windows, CLASSES)
    assert rf'@=""{FOLDER}\earmarkw.exe" "%1""' in classes
    assert '.pdf\\OpenWithProgids]\n"Earmark.Document"=""' in classes
    assert '@="Earmark.Document"' not in classes  # it is no type's default
    assert "earmark" not in registry(windows, r"HKLM\Software").lower()
    with windows.installer.open("rb") as installer:
        assert b'level="asInvoker"' in installer.read(1 << 20)


def test_it_brings_each_library_that_windows_lacks_and_none_of_windows_own(windows):
    binaries = [f for f in windows.app.rglob("*") if f.suffix in (".dll", ".pyd", ".exe")]
    brought = {file.name.lower() for file in binaries}
    # Wine's stand-ins are among these. Wine also has the C++ runtime, which Windows has not.
    system = {file.name for file in (windows.wine.drive / "windows/system32").glob("*.*")}
    system = {name for name in system if not VISUAL_CPP.match(name)}
    listing = subprocess.check_output(["objdump", "-p", *binaries], text=True, errors="replace")
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)", listing)}
    assert {"msvcp140.dll", "python3.dll", "icuuc.dll"} <= needed
    assert not {name for name in needed - brought - system if not name.startswith("api-ms-win-")}
    assert not brought & system


def test_the_licences_are_those_of_what_is_inside(windows):
    names = {each.name.lower().replace("_", "-") for each in (windows.app / "licences").iterdir()}
    assert {"python", "vc14-runtime", "onnxruntime-genai", "pyside6-essentials", "libheif"} <= names
    assert not names & {"pyinstaller", "pip", "tk", "ucrt"}
    assert not [*windows.app.rglob("*x265*"), *windows.app.rglob("Qt6Q*")]


def test_an_upgrade_waits_for_earmark_drops_old_files_and_keeps_the_users(with_model):
    windows = with_model
    stale, own = windows.app / "_internal/packages/stale.py", windows.app / "my notes.txt"
    stale.touch()
    own.touch()
    with windows.start(windows.app / "earmark.exe", "serve", "--port", "0") as server:
        eventually(lambda: "http://" in "".join(server.said()))
        windows.run(windows.installer, "/S", status=2)
    windows.end_earmark()
    assert stale.exists()
    windows.install()
    assert not stale.exists() and (windows.data / "models/tiny").exists() and shortcuts(windows)
    assert (windows.app / "earmarkw.exe").stat().st_size
    own.unlink()


def test_a_folder_with_other_files_is_refused(bare_windows):
    (folder := bare_windows.wine.drive / "taken").mkdir()
    (folder / "zlib.dll").write_text("mine")
    bare_windows.run(bare_windows.installer, "/S", r"/D=C:\taken", status=2)
    assert [file.read_text() for file in folder.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "keys", "kept"),
    [(["/S"], [], True), ([], ["Return"], True), ([], ["alt+u", "alt+y", "alt+c"], False)],
    ids=["silently", "with each default", "with yes"],
)
def test_uninstalling_deletes_the_users_data_only_when_told_to(windows, options, keys, kept):
    windows.data.mkdir(exist_ok=True)
    (stored := windows.data / "stored").touch()
    windows.run("reg", "add", rf"{CLASSES}\.pdf\OpenWithProgids", "/v", "Other.Reader", "/f")

    def has_ended():
        if keys:  # each does nothing until its page is there
            windows.xdotool("key", "--delay", "100", *keys)
        return not windows.processes("uninstall.exe", "Un_A.exe", "Un.exe")

    with windows.start(windows.app / "uninstall.exe", *options) as uninstaller:
        assert uninstaller.process.wait(600) == 0  # it has handed over to a copy of itself
        eventually(has_ended)
    assert not windows.app.exists() and not shortcuts(windows)
    assert (stored.exists(), windows.data.exists()) == (kept, kept)
    classes = registry(windows, CLASSES)
    assert "Earmark" not in classes and "Other.Reader" in classes
    windows.run("reg", "query", ENTRY, status=1)
