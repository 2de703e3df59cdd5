"""A scan whose text is stored does not go to OCR again."""

import contextlib
import hashlib
from dataclasses import replace

import pytest
from tests.documents.fixtures import write

from earmark.documents.batch import read_paths
from earmark.documents.document import READER_VERSION, Batch, Document, Page
from earmark.documents.folders import Entry
from earmark.matters.matters import NOWHERE
from earmark.storage.attach import attach, stored_scans
from earmark.storage.store import Store

PAGE = Page(1, "The deposit is 4200 pounds", ocr=True)


@pytest.fixture
def stored(tmp_path):
    """Stores a scan's text, and gives the way to recall it."""
    with contextlib.closing(Store(None)) as store:

        def keep(data, **changes):
            digest, stamp = hashlib.sha256(data).hexdigest(), (len(data), 0)
            scan = Document("a.pdf", tmp_path / "a.pdf", digest, (PAGE,), ("By OCR.",), stamp=stamp)
            attach(
                store, store.chat(store.create()).document_set, Batch((replace(scan, **changes),))
            )
            return stored_scans(store)

        yield keep


def test_the_same_bytes_under_another_name_get_the_stored_text(stored, tmp_path):
    copy = write(tmp_path / "copy.pdf", b"scan")
    (document,) = read_paths([copy], recall=stored(b"scan")).documents
    assert (document.name, document.path, document.pages) == ("copy.pdf", copy, (PAGE,))
    assert (document.warnings, document.stamp) == (("By OCR.",), (4, copy.stat().st_mtime_ns))


@pytest.mark.parametrize(
    ("before", "now", "changes"),
    [
        (b"scan", b"scam", {}),
        (b"scan", b"scan", {"unread": ("page 2 (illegible)",)}),
        (b"scan", b"scan", {"reader_version": READER_VERSION - 1}),
        (b"scan", b"scan", {"pages": (replace(PAGE, ocr=False),)}),
        (b"/Encrypt", b"/Encrypt", {}),
    ],
)
def test_any_other_file_is_read_afresh(stored, tmp_path, before, now, changes):
    assert stored(before, **changes)(Entry("a.pdf", write(tmp_path / "a.pdf", now))) is None


def test_an_imported_text_is_not_trusted_to_be_that_of_its_bytes(stored, tmp_path):
    recall = stored(b"scan", path=NOWHERE / "1")
    assert recall(Entry("a.pdf", write(tmp_path / "a.pdf", b"scan"))) is None
