"""What the built program runs. It undoes what PyInstaller did to the process, then starts."""

import multiprocessing
import os
import sys


def _restore_environment() -> None:
    """A browser that Earmark opens must not load Earmark's libraries in place of its own.

    The loader has read its path by now. Earmark's children set it again, as any launch does.
    """
    for name in [name for name in os.environ if name.startswith("_PYI_")]:
        del os.environ[name]
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original


def _supply_streams() -> None:
    """A program with no console on Windows has none."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode, encoding="utf-8"))


if __name__ == "__main__":
    vars(sys)["frozen"] = True  # PyInstaller says so itself, but the Windows launcher does not
    multiprocessing.freeze_support()  # on macOS, a progress bar's lock starts a helper this way
    _restore_environment()
    _supply_streams()

    from earmark.__main__ import main

    sys.exit(main())
