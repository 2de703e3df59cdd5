"""The Windows installer, which NSIS makes from earmark.nsi, and a portable archive."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import icons
import launcher
from project import DIST, HERE, SUFFIXES, VERSION, WINDOWS_APP, WORK

_NAME = f"earmark-{VERSION}-windows"


def wrap(*, fast: bool) -> list[Path]:
    made = [_archive(1 if fast else 6)]
    usual = Path(os.environ.get("PROGRAMFILES(X86)", ""), "NSIS")
    compiler = shutil.which("makensis") or shutil.which("makensis", path=usual)
    if not compiler:
        print("NSIS 3 is not installed, so no installer was made.", file=sys.stderr)
        return made
    (lists := WORK / "lists.nsh").write_text(_lists(), encoding="utf-8")
    icons.draw_panel(panel := WORK / "panel.bmp")
    installer = DIST / f"{_NAME}-setup.exe"
    values = {
        "VERSION": VERSION,
        "NUMBERS": ".".join(map(str, launcher.version_numbers())),
        "FILES": WINDOWS_APP / "*",
        "KIB": sum(file.stat().st_size for file in WINDOWS_APP.rglob("*")) // 1024,
        "ICON": icons.WINDOWS,
        "PANEL": panel,
        "LISTS": lists,
        "INSTALLER": installer,
        "FAST": int(fast),
    }
    command = [compiler, "-V2", "-WX", "-INPUTCHARSET", "UTF8"]
    command += [f"-D{name}={value}" for name, value in values.items()]
    subprocess.run([*command, str(HERE / "earmark.nsi")], check=True)
    return [*made, installer]


def _archive(level: int) -> Path:
    path = DIST / f"{_NAME}.zip"
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=level, strict_timestamps=False
    ) as archive:
        for file in sorted(WINDOWS_APP.rglob("*")):
            archive.write(file, file.relative_to(WINDOWS_APP.parent))
    return path


def _lists() -> str:
    """Macros that repeat another one for each type of document, and for each name in the app."""
    names = sorted(WINDOWS_APP.iterdir())
    lists = {
        "EachSuffix": SUFFIXES,
        "EachFile": [path.name for path in names if path.is_file()],
        "EachFolder": [path.name for path in names if path.is_dir()],
    }
    lines = []
    for macro, items in lists.items():
        lines += [f"!macro {macro} Step", *(f'!insertmacro ${{Step}} "{item}"' for item in items)]
        lines.append("!macroend")
    return "\n".join([*lines, ""])
