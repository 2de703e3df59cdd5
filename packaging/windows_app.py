"""Lays out the Windows app: Python, the wheels, Earmark and a launcher.

PyInstaller builds only for the system that it runs on. Nothing here runs a Windows program, so it
works on any system.
"""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from py_compile import PycInvalidationMode

import contents
import icons
import launcher
import licences
from project import HERE, ROOT, SOURCE, VERSION, WINDOWS_APP, WINDOWS_PYTHON

_INTERNAL = WINDOWS_APP / "_internal"
_PACKAGES = _INTERNAL / "packages"
# The builder's own version, so that it can compile the modules.
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
_PYTHON_NAME = f"python{_PYTHON_VERSION.replace('.', '')}"

_UNUSED_PYTHON = re.compile(
    r"Lib/(test|idlelib|tkinter|turtle|lib2to3|ensurepip|venv|distutils|pydoc_data|site-packages)"
    r"|DLLs/(_test|_ctypes_test|_tkinter|xxlimited)|__pycache__|\.(ico|pdb)$"
    # Windows 10 has the first two, and the last three are Tk's.
    r"|(^|/)(api-ms-win|ucrtbase|vcamp|vccorlib|tcl\d|tk\d|zlib1)"
)
_UNUSED_FILES = re.compile(
    r"^(bin|share|tests|hf_xet[^/]*)/|^\.lock$|\.(pyi|lib|h|pxd|pyx)$|^(numpy|shapely)/(.*/)?tests/"
    r"|^cv2/(data/.*\.xml|.*videoio_ffmpeg)|^onnx/backend/|^onnxruntime_genai/models/"
    r"|^onnxruntime/(tools|transformers|quantization)/"
    # Whichever copy of the C++ runtime loads first serves the whole process, and an old one
    # crashes newer libraries. So there is one, beside the program.
    r"|/(msvcp|vcruntime|concrt|vcamp|vccorlib|vcomp)140(_\w+)?\.dll$"
)
# The wheel also holds Qt's tools and QML, parts of which are under the GPL.
_USED_OF_QT = re.compile(
    r"PySide6/(\w+\.py|support/.*\.py|pyside6\.abi3\.dll|Qt6?(Core|Gui|Network|Svg|Widgets)\.\w+"
    r"|plugins/(iconengines|styles)/.*|plugins/imageformats/q(?!pdf).*"
    r"|plugins/platforms/q(windows|offscreen)\.dll)"
)


def assemble(extras: list[str], *, fast: bool) -> None:
    """With `fast`, Python is left to compile each module when it is first used."""
    shutil.rmtree(WINDOWS_APP, ignore_errors=True)
    python = _add_python()
    _add_wheels(extras)
    wheels = list(metadata.distributions(path=[str(_PACKAGES)]))
    licences.write([*python, *licences.of_distributions(wheels)], WINDOWS_APP / "licences")
    _add_earmark()
    icons.draw()
    launcher.build(WINDOWS_APP, f"{_PYTHON_NAME}.dll")
    if not fast:
        # A zip file does not keep exact times, by which Python would judge these to be stale.
        unchecked = PycInvalidationMode.UNCHECKED_HASH
        compileall.compile_dir(
            _INTERNAL, quiet=2, workers=0, stripdir=str(WINDOWS_APP), invalidation_mode=unchecked
        )


def _add_python() -> list[licences.Component]:
    """From conda-forge, which has the Visual C++ runtime too. Returns what was taken."""
    shutil.rmtree(WINDOWS_PYTHON, ignore_errors=True)
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(WINDOWS_PYTHON)]
    command += ["--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
    command += [f"python={_PYTHON_VERSION}", "ucrt", "vc14_runtime"]
    subprocess.run(command, check=True, stdout=sys.stderr)
    taken = []
    for record in sorted(WINDOWS_PYTHON.glob("conda-meta/*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        places = {name: place for name in package["files"] if (place := _place_of(name))}
        for name, place in places.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(WINDOWS_PYTHON / name, place)
        if places:
            taken.append(licences.of_conda_package(package))
    # With this file, Python ignores the registry, PYTHONPATH and the user's own packages.
    folders = ("Lib", "DLLs", _PACKAGES.name)
    path = "".join(f"{_INTERNAL.name}\\{folder}\n" for folder in folders)
    (WINDOWS_APP / f"{_PYTHON_NAME}._pth").write_text(path, encoding="ascii")
    return taken


def _place_of(name: str) -> Path | None:
    """Where one of Python's files goes. Windows looks for any library beside the program."""
    if _UNUSED_PYTHON.search(name):
        return None
    if name.startswith(("Lib/", "DLLs/")):
        return _INTERNAL / name
    if re.fullmatch(r"(Library/bin/)?[^/]+\.dll", name):
        return WINDOWS_APP / Path(name).name
    return None


def _add_wheels(extras: list[str]) -> None:
    """pip would choose the dependencies of the system that it runs on."""
    command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--link-mode", "copy"]
    command += ["--python-platform", "x86_64-pc-windows-msvc", "--python", sys.executable]
    command += ["--target", str(_PACKAGES), "--requirements", str(ROOT / "pyproject.toml")]
    subprocess.run([*command, *(f"--extra={extra}" for extra in extras)], check=True)
    for file in list(_files(_PACKAGES)):
        name = file.relative_to(_PACKAGES).as_posix()
        unused_qt = name.startswith("PySide6/") and not _USED_OF_QT.fullmatch(name)
        if unused_qt or _UNUSED_FILES.search(name):
            file.unlink()
    for folder, _, _ in os.walk(_PACKAGES, topdown=False):
        if not any(Path(folder).iterdir()):
            Path(folder).rmdir()


def _add_earmark() -> None:
    contents.stage_source()
    builders = shutil.ignore_patterns("earmark_kernels.*")
    shutil.copytree(SOURCE, _PACKAGES, ignore=builders, dirs_exist_ok=True)
    kernels = _PACKAGES / "earmark/engine/earmark_kernels.dll"
    command = [sys.executable, str(ROOT / "kernels/build.py"), "x86_64-windows-gnu", str(kernels)]
    subprocess.run(command, check=True)
    shutil.copy(HERE / "entry.py", _PACKAGES / "earmark_entry.py")
    (record := _PACKAGES / f"earmark-{VERSION}.dist-info").mkdir()
    facts = f"Metadata-Version: 2.1\nName: earmark\nVersion: {VERSION}\n"
    (record / "METADATA").write_text(facts, encoding="utf-8")


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.is_file())
