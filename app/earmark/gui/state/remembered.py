"""What the window keeps for its next start, in window.ini."""

import contextlib

from PySide6.QtCore import QSettings

from earmark.paths import Paths, keep_private, make_private


def remembered(paths: Paths) -> QSettings:
    """Every object that this returns shares the same values."""
    ini = make_private(paths.config) / "window.ini"
    with contextlib.suppress(OSError):  # it holds a draft, and Qt keeps the rights it finds
        ini.touch(0o600, exist_ok=False)
    keep_private(ini.parent, ini)
    return QSettings(str(ini), QSettings.Format.IniFormat)
