"""EPUB books: the chapters in reading order."""

from earmark.documents.office.package import Package, attribute, descendants, resolve
from earmark.documents.source import Content, RawFile, Unreadable
from earmark.documents.structure.pages import Block, build_page
from earmark.documents.text import html

_ENCRYPTION = "META-INF/encryption.xml"


def read(source: RawFile) -> Content:
    package = Package(source.data)
    container = package.xml("META-INF/container.xml")
    part = attribute(next(descendants(container, "rootfile"), None), "full-path")
    contents = package.xml(part)
    files = {item.get("id"): item.get("href", "") for item in descendants(contents, "item")}
    keys = (entry.get("idref", "") for entry in descendants(contents, "itemref"))
    # Books without copy protection list their fonts here too.
    listing = package.xml(_ENCRYPTION) if _ENCRYPTION in package else None
    encrypted = {resolve("", entry.get("URI")) for entry in descendants(listing, "CipherReference")}
    blocks = [Block(entry.text or "") for entry in descendants(contents, "title", "creator")]
    walk, unread = html.Walk(), []
    for key in keys:
        name = resolve(part, files.get(key, key))
        if name in encrypted:
            raise Unreadable("The book is copy-protected (DRM): use a copy without protection.")
        try:
            blocks += walk.file(package.read(name), title=False)
        except Unreadable:
            unread.append(f"the chapter {name} (missing or damaged)")
    return Content((build_page(None, blocks),), walk.warnings, tuple(unread))
