"""The macOS app's properties, and its disk image."""

import platform
import shutil
import subprocess
from pathlib import Path

from project import DIST, SUFFIXES, VERSION, WORK

APP = DIST / "Earmark.app"
IDENTIFIER = "local.earmark.Earmark"
_VIEWER = {"CFBundleTypeRole": "Viewer", "LSHandlerRank": "Alternate"}
PROPERTIES = {
    "CFBundleShortVersionString": VERSION,
    "CFBundleVersion": VERSION,
    "LSApplicationCategoryType": "public.app-category.productivity",
    "NSHighResolutionCapable": True,
    "NSPrincipalClass": "NSApplication",
    "CFBundleDocumentTypes": [
        {"CFBundleTypeName": "Document", "CFBundleTypeExtensions": SUFFIXES, **_VIEWER},
        {"CFBundleTypeName": "Folder", "LSItemContentTypes": ["public.folder"], **_VIEWER},
    ],
}


def wrap(*, fast: bool) -> list[Path]:
    volume, image = WORK / "volume", DIST / f"earmark-{VERSION}-macos-{platform.machine()}.dmg"
    shutil.rmtree(volume, ignore_errors=True)
    volume.mkdir()
    subprocess.run(["ditto", APP, volume / APP.name], check=True)  # which keeps the signature
    (volume / "Applications").symlink_to("/Applications")
    create = ["hdiutil", "create", "-ov", "-volname", "Earmark", "-srcfolder", str(volume)]
    subprocess.run([*create, "-format", "UDZO" if fast else "ULMO", str(image)], check=True)
    return [image]
