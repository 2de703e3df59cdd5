"""What Earmark needs of the system: libraries that pip cannot install, and Windows' peculiarities.

scripts/environment.py reads this before anything is installed, so it imports nothing of ours.
"""

import ctypes
import locale
import shutil
import subprocess
import sys
from typing import TextIO

_XCB = {
    "cursor": 0, "icccm": 4, "image": 0, "keysyms": 1, "randr": 0, "render": 0, "render-util": 0,
    "shape": 0, "shm": 0, "sync": 1, "util": 1, "xfixes": 0, "xkb": 1,
}  # fmt: skip
_DEBIAN_PACKAGES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libX11-xcb.so.1": "libx11-xcb1",
} | {f"libxcb-{name}.so.{version}": f"libxcb-{name}{version}" for name, version in _XCB.items()}


def missing_packages() -> list[str]:
    """By their Debian names. Empty on other systems than Linux."""
    if sys.platform != "linux":
        return []
    missing = [package for library, package in _DEBIAN_PACKAGES.items() if not _loads(library)]
    return missing if _has_fonts() else [*missing, "fontconfig", "fonts-dejavu-core"]


def advice_for(error: str) -> str | None:
    """For the text of an `ImportError`, if it is what Windows says when a library is missing."""
    if "DLL load failed" not in error:
        return None
    return "install the Microsoft Visual C++ Redistributable, which the runtime needs"


def use_utf8_for_paths() -> None:
    """On Windows, C++ libraries otherwise fail on a letter that the system's code page lacks."""
    if sys.platform == "win32":
        locale.setlocale(locale.LC_CTYPE, ".UTF8")


def is_terminal(stream: TextIO | None) -> bool:
    """Windows calls NUL a terminal too, and a prompt would then wait for nobody."""
    if not stream or not stream.isatty():
        return False
    if sys.platform == "win32":
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _has_fonts() -> bool:
    lister = shutil.which("fc-list")
    return bool(lister and subprocess.run([lister], capture_output=True, check=False).stdout)
