"""When a stored document's text is replaced, and when it is kept."""

from dataclasses import replace

import pytest

from earmark.documents import batch
from earmark.documents.document import READER_VERSION, Batch, Page, Passage
from earmark.documents.named import read_named
from earmark.storage import reread

OLD, NEW = "The rent is nine hundred, as it was misread.", "The rent is 900."


@pytest.fixture
def misread(desk, tmp_path):
    """A chat whose one document came from an older reader."""

    def make(version=READER_VERSION - 1):
        made = desk(["Nine hundred."])
        made.file = tmp_path / "lease.txt"
        made.file.write_text(NEW)
        (document,) = read_named([made.file]).documents
        pages = (Page(None, OLD, passages=(Passage(0, len(OLD)),)),)
        old = replace(document, pages=pages, reader_version=version)
        made.controller.attach(made.id, Batch((old,)))
        return made

    return make


def test_a_newer_reader_reads_the_file_again_once(misread, monkeypatch):
    d = misread()
    assert "lease.txt was read again" in d.ask("Rent?").notices[0]
    assert NEW in d.script.prompt and OLD not in d.script.prompt
    assert d.chat.attachments[0].reader_version == READER_VERSION
    assert len(d.store.document_sets.content_hashes()) == 1
    monkeypatch.setattr(reread, "read_paths", lambda *_, **__: pytest.fail("It was read."))
    assert d.ask("Sure?").notices == []


@pytest.mark.parametrize("change", [lambda f: f.unlink(), lambda f: f.write_text("Other terms")])
def test_the_old_text_stays_when_the_file_has_gone_or_changed(misread, change):
    d = misread()
    change(d.file)
    d.ask("Rent?")
    assert OLD in d.script.prompt


def test_the_old_text_stays_when_the_newer_reader_fails_and_it_is_tried_once(misread, monkeypatch):
    d, tries = misread(), []
    monkeypatch.setattr(reread, "read_paths", lambda paths, **_: tries.append(paths) or Batch())
    assert "its earlier text is kept" in d.ask("Rent?").notices[0]
    d.launch()
    assert d.ask("Sure?").notices == []
    assert OLD in d.script.prompt and len(tries) == 1


def test_a_stop_while_reading_again_keeps_the_question_and_tries_next_time(misread):
    d = misread()
    assert d.ask("Rent?", stop=lambda: True).finish == "cancelled"
    assert [turn.question for turn in d.chat.branch] == ["Rent?"]
    d.ask("Rent?")
    assert NEW in d.script.prompt


def test_adding_the_same_bytes_again_takes_better_text_and_withdraws_no_turn(misread):
    d = misread(READER_VERSION)
    d.ask("Rent?")
    d.controller.attach(d.id, read_named([d.file]))
    d.ask("Sure?")
    assert NEW in d.script.prompt and OLD not in d.script.prompt
    assert [turn.withdrawn for turn in d.chat.branch] == [None, None]


def test_a_turn_hashes_no_file_whose_size_and_time_are_unchanged(misread, monkeypatch):
    d = misread(READER_VERSION)
    d.launch()
    monkeypatch.setattr(batch, "_hash_file", lambda *_: pytest.fail("It was hashed."))
    assert d.ask("Rent?").notices == []
    d.file.write_text("Longer than it was before.")
    assert "lease.txt has changed" in d.ask("Rent?").notices[0]
