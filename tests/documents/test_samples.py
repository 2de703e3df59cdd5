"""Files as people really save them, against the manifest that comes with them."""

import json
from pathlib import Path

import pytest
from tests.documents.reading import assert_passages_cover

from earmark.documents.batch import read_paths

SAMPLES = Path(__file__).parents[3] / "shared" / "documents"
if not SAMPLES.is_dir():
    pytest.skip("the sample documents in ../shared are absent", allow_module_level=True)
MANIFEST = json.loads((SAMPLES / "manifest.json").read_text(encoding="utf-8"))


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize("sample", MANIFEST, ids=lambda sample: sample["file"])
def test_a_sample_meets_its_manifest(sample):
    path = SAMPLES / sample["file"]
    if sample["expect"] == "ocr":
        pytest.importorskip("rapidocr")
    if sample["expect"] == "password":
        assert read_paths([path]).failures[0].locked

    batch = read_paths([path], passwords={path: sample["password"]})

    assert batch.failures == ()
    (document,) = batch.documents
    assert document.unread == ()
    assert any(page.ocr for page in document.pages) == (sample["expect"] == "ocr")
    assert_passages_cover(document)
    pages = {page.number: squeezed(page.text) for page in document.pages}
    reached = dict.fromkeys(pages, 0)
    for phrase in sample["must_contain"]:
        wanted, number = squeezed(phrase["text"]), phrase["page"]
        assert wanted in pages[number][reached[number] :]
        if sample["ordered"]:
            reached[number] = pages[number].index(wanted, reached[number])
    for phrase in sample["must_not_contain"]:
        assert squeezed(phrase) not in squeezed(document.text)
