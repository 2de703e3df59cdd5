"""The app's icon, drawn from its SVG in the forms that the systems want."""

from pathlib import Path

from PIL import Image
from project import ICONS, ROOT
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

DRAWING = ROOT / "resources" / "icons" / "earmark.svg"
SIZES = (16, 24, 32, 48, 64, 128, 256, 512)
WINDOWS, MACOS = ICONS / "earmark.ico", ICONS / "earmark.icns"


def png(size: int) -> Path:
    return ICONS / f"{size}.png"


def draw_panel(path: Path) -> None:
    """The picture at the side of the Windows installer, at twice its size for sharp screens."""
    panel = Image.new("RGB", (328, 628), "#e0eeeb")
    with Image.open(png(128)) as icon:
        panel.paste(icon, (100, 100), icon)
    panel.save(path)


def draw() -> None:
    ICONS.mkdir(parents=True, exist_ok=True)
    for size in SIZES:
        image = QImage(size, size, QImage.Format.Format_ARGB32)
        image.fill(Qt.GlobalColor.transparent)
        with QPainter(image) as painter:
            QSvgRenderer(str(DRAWING)).render(painter)
        image.save(str(png(size)))
    with Image.open(png(max(SIZES))) as largest:
        largest.save(WINDOWS)
        largest.save(MACOS)
