"""What goes into PyInstaller's bundle, and what stays out."""

import re
import shutil
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from project import PYPROJECT, ROOT, SOURCE
from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules

Entry = tuple[str, str, str]
"""PyInstaller's row for a file: its name in the bundle, its source and its kind."""
Copy = tuple[str, str]
"""A file, and its folder in the bundle."""

_UNUSED_MODULES = [
    "curses", "readline", "tkinter", "hf_xet", "onnxruntime_genai.models", "onnxruntime.tools",
    "onnxruntime.transformers", "onnxruntime.quantization", "onnx.reference", "onnx.backend",
    *(f"rapidocr.inference_engine.{name}"
      for name in ("mnn", "openvino", "paddle", "pytorch", "tensorrt")),
]  # fmt: skip
_UNUSED_FILES = re.compile(
    r"/Qt\w*/(translations|qml)/|PySide6/translations/|cv2/data/.*\.xml"
    r"|plugins/(egldev|generic|networkinf|tls|xcbgl|wayland-graphics)"
    r"|plugins/.*q(eglfs|linuxfb|minimal|vkkhr|vnc|gtk3|pdf|tvirtualkeyboard)"
    r"|Qt6?(EglFS|EglFs|Pdf|Qml|Quick|VirtualKeyboard|WlShell)|wl-shell|ivi-shell|qt-shell"
)
# Linux's other libraries are the system's: a bundled libstdc++ or fontconfig breaks the graphics
# drivers and fonts of a newer one. These are Python's own, and those that desktops often lack.
_CARRIED = re.compile(
    r"lib(python|ssl|crypto|sqlite3|ffi|bz2|lzma|uuid|expat|mpdec"
    r"|xcb-(cursor|icccm|image|keysyms|render-util|util))[.\d]"
)
_LIBRARIES = ["*.dylib", "lib*.so*"]


def stage_source() -> list[str]:
    """Lay the package out as a wheel would, and name its modules.

    PyInstaller cannot follow an editable install, nor a child that imports a module by its name.
    """
    shutil.rmtree(SOURCE, ignore_errors=True)
    for package, folder in PYPROJECT["tool"]["setuptools"]["package-dir"].items():
        place = SOURCE.joinpath(*package.split("."))
        shutil.copytree(ROOT / folder, place, ignore=shutil.ignore_patterns("__pycache__"))
    if (note := SOURCE / "earmark/engine/earmark_kernels.txt").exists():
        sys.exit(f"The app needs the CPU kernels, which were not built.\n{note.read_text('utf-8')}")
    modules = (file.relative_to(SOURCE).with_suffix("").parts for file in SOURCE.rglob("*.py"))
    return sorted(".".join(parts).removesuffix(".__init__") for parts in modules)


def required(extras: Iterable[str]) -> set[str]:
    """The distributions that installing Earmark with these extras would bring."""
    seen: set[tuple[str, str]] = set()
    waiting = [("earmark", extra) for extra in ("", *extras)]
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted not in seen:
            seen.add(wanted)
            for need in map(Requirement, metadata.requires(name) or ()):
                if not need.marker or need.marker.evaluate({"extra": extra}):
                    waiting += [(canonicalize_name(need.name), e) for e in ("", *need.extras)]
    return {name for name, _ in seen}


def excluded(distributions: set[str]) -> list[str]:
    """Libraries import PyTorch and the like if they find them, and the tests' are installed."""
    strangers = [
        module
        for module, owners in metadata.packages_distributions().items()
        if module.isidentifier() and distributions.isdisjoint(map(canonicalize_name, owners))
    ]
    return sorted({*strangers, *_UNUSED_MODULES})


def runtimes(distributions: set[str]) -> list[str]:
    """The runtime's packages and plugins, whose libraries are opened by their paths."""
    return sorted(d.replace("-", "_") for d in distributions if d.startswith("onnxruntime"))


def imported_by_name() -> list[str]:
    """The modules that libraries import lazily, or from compiled code."""
    compiled = [str(file).partition(".")[0] for file in metadata.files("chardet") or ()]
    return [
        "rapidocr.main",
        "sqlcipher3",
        *collect_submodules("keyring.backends"),
        *collect_submodules("chardet"),
        *(name for name in compiled if name.endswith("__mypyc") and name.isidentifier()),
    ]


def libraries(distributions: set[str]) -> list[Copy]:
    return [
        library
        for package in runtimes(distributions)
        for library in collect_dynamic_libs(package, search_patterns=_LIBRARIES)
    ]


def data(distributions: set[str]) -> list[Copy]:
    ours = [
        (str(file), str(file.parent.relative_to(SOURCE)))
        for file in SOURCE.rglob("*")
        if file.is_file() and file.suffix != ".py"
    ]
    # For their versions. The rest of a distribution's record names folders of this computer.
    versions = [
        (str(file.locate()), str(file.parent))
        for name in distributions
        for file in metadata.files(name) or ()
        if len(file.parts) == 2 and _is_wanted_metadata(Path(file))
    ]
    theirs = [
        file
        for package in ("rapidocr", "chardet", "docx")
        for file in collect_data_files(package, excludes=["**/*.pyi", "**/*.so", "**/*.pyd"])
    ]
    # python-docx finds its templates by "parts/..", so that folder must exist.
    any_part = metadata.distribution("python-docx").locate_file("docx/parts/__init__.py")
    theirs.append((str(any_part), "docx/parts"))
    return ours + versions + theirs


def pruned(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if _is_wanted(*entry)]


def is_from_system(source: str) -> bool:
    return source.startswith(("/lib", "/usr/lib")) and "/python3" not in source


def _is_wanted_metadata(file: Path) -> bool:
    """keyring finds each system's keyring through its entry points."""
    return file.name == "METADATA" or file.match("keyring-*/entry_points.txt")


def _is_wanted(name: str, source: str, kind: str) -> bool:
    if any(_UNUSED_FILES.search(Path(path).as_posix()) for path in (name, source)):
        return False
    if Path(name).parent.suffix == ".dist-info":
        return _is_wanted_metadata(Path(name))
    if sys.platform == "linux" and kind == "BINARY" and is_from_system(source):
        return bool(_CARRIED.match(name))
    return True
