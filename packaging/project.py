"""What the recipes share: the project's facts, and where a build puts things."""

import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
WORK, DIST = ROOT / "build" / "bundle", ROOT / "dist"
SOURCE, ICONS, LICENCES = WORK / "source", WORK / "icons", WORK / "licences"
BUNDLE = DIST / "earmark"
WINDOWS_APP = BUNDLE if sys.platform == "win32" else DIST / "windows" / "earmark"
WINDOWS_PYTHON = WORK / "windows-python"

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
VERSION: str = PYPROJECT["project"]["version"]
SUMMARY: str = PYPROJECT["project"]["description"]

_OFFICE = "application/vnd.openxmlformats-officedocument"
DOCUMENT_TYPES = {
    "application/pdf": ["pdf"],
    f"{_OFFICE}.wordprocessingml.document": ["docx"],
    f"{_OFFICE}.spreadsheetml.sheet": ["xlsx"],
    f"{_OFFICE}.presentationml.presentation": ["pptx"],
    "application/msword": ["doc"],
    "application/vnd.ms-outlook": ["msg"],
    "application/vnd.ms-excel": ["xls"],
    "application/vnd.oasis.opendocument.text": ["odt"],
    "application/vnd.oasis.opendocument.spreadsheet": ["ods"],
    "application/rtf": ["rtf"],
    "application/epub+zip": ["epub"],
    "message/rfc822": ["eml"],
    "text/plain": ["txt"],
    "text/markdown": ["md"],
    "text/html": ["html", "htm"],
    "text/csv": ["csv"],
    "text/tab-separated-values": ["tsv"],
    "image/png": ["png"],
    "image/jpeg": ["jpg", "jpeg"],
    "image/heif": ["heic"],
    "image/tiff": ["tif", "tiff"],
}
"""The files for which Earmark is offered under "Open with"."""
SUFFIXES = [suffix for suffixes in DOCUMENT_TYPES.values() for suffix in suffixes]
