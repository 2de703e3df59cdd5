"""Tells a file's format from its content, and hands it to that format's reader."""

from earmark.documents.source import Content, Source, Unreadable


def read(source: Source) -> Content:
    from earmark.documents import pdf, plain

    content = (pdf if source.data.startswith(b"%PDF-") else plain).read(source)
    if not any(page.text for page in content.pages):
        raise Unreadable("The file holds no text: check that it is the right one.")
    return content
