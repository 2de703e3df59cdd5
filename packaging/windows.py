"""The Windows installer, which Inno Setup makes from earmark.iss, and a portable archive."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import icons
from project import BUNDLE, DIST, HERE, LICENCES, SUFFIXES, VERSION, WORK


def wrap(*, fast: bool) -> list[Path]:
    shutil.copytree(LICENCES, BUNDLE / "licences", dirs_exist_ok=True)
    name = f"earmark-{VERSION}-windows"
    made = [Path(shutil.make_archive(str(DIST / name), "zip", DIST, BUNDLE.name))]
    usual = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Inno Setup 6")
    compiler = shutil.which("iscc") or shutil.which("iscc", path=usual)
    if not compiler:
        print("Inno Setup 6 is not installed, so no installer was made.", file=sys.stderr)
        return made
    (WORK / "types.iss").write_text("".join(map(_open_with, SUFFIXES)), encoding="utf-8")
    values = {
        "Version": VERSION,
        "Bundle": BUNDLE,
        "Icon": icons.WINDOWS,
        "Types": WORK / "types.iss",
        "Packing": "lzma2/fast" if fast else "lzma2/max",
    }
    command = [compiler, "/Q", f"/O{DIST}", f"/F{name}-setup"]
    command += [f"/D{key}={value}" for key, value in values.items()]
    subprocess.run([*command, str(HERE / "earmark.iss")], check=True)
    return [*made, DIST / f"{name}-setup.exe"]


def _open_with(suffix: str) -> str:
    return (
        rf'Root: HKA; Subkey: "Software\Classes\.{suffix}\OpenWithProgids"; ValueType: string; '
        'ValueName: "Earmark.Document"; ValueData: ""; Flags: uninsdeletevalue\n'
    )
