"""What Qt needs from a Linux system. Qt aborts the process without it, so it is checked first."""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.system import missing_packages

_INSTEAD = 'In a terminal, `earmark ask "QUESTION" --doc FILE` does the same job.'


def check_display() -> None:
    asked = os.environ.get("QT_QPA_PLATFORM", "xcb")
    if sys.platform != "linux" or not asked.startswith(("xcb", "wayland")):
        return
    wayland = os.environ.get("WAYLAND_DISPLAY")
    if not wayland and not os.environ.get("DISPLAY"):
        raise EarmarkError(f"There is no display, so the window cannot open. {_INSTEAD}")
    if wayland and os.environ.get("QT_QPA_PLATFORM") != "xcb":
        return
    try:
        for plugin in _plugins("libqxcb.so"):
            ctypes.CDLL(str(plugin))
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError as error:
        raise missing_libraries(error) from error
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    refused = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    if refused:
        raise EarmarkError(
            f"The display {os.environ.get('DISPLAY')} does not answer, so the window cannot open. "
            + _INSTEAD
        )


def missing_libraries(cause: Exception) -> EarmarkError:
    if isinstance(cause, ModuleNotFoundError) or not (packages := " ".join(missing_packages())):
        return EarmarkError(f"Qt cannot be loaded ({cause}). Install Earmark again.")
    return EarmarkError(
        f"Qt needs system libraries that are missing ({cause}). On Debian or Ubuntu, run:\n"
        f"  sudo apt-get install {packages}"
    )


def _plugins(name: str) -> list[Path]:
    spec = importlib.util.find_spec("PySide6")
    folders = (spec and spec.submodule_search_locations) or ()
    return [found for folder in folders for found in Path(folder).glob(f"Qt/plugins/*/{name}")]
