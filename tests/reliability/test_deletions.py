"""A deletion that is cut off, or that meets other work on the same text, leaves no copy of it."""

import contextlib
import sqlite3
import threading

import pytest
from tests.reliability.remains import words_on_disk
from tests.reliability.workday import stored

from earmark import Assistant, EarmarkError
from earmark.cli.main import main
from earmark.lock import sqlcipher
from earmark.paths import Paths
from earmark.search import index
from earmark.search.index import Index

WORD = "zqaaaaa"


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


def on_disk():
    return words_on_disk(Paths.locate()).get(WORD)


def remove_document(chat):
    with Assistant() as other:
        other.open_chat(chat.id).remove_document("lease.txt")


def subject(kind, assistant, lease):
    """Work that reads and indexes the lease, and the deletion that would take its text away."""
    if kind in ("chat", "document", "search"):
        chat = assistant.new_chat(lease, grounding="whole")
        work = chat.search if kind == "search" else chat.ask
        if kind == "document":
            return lambda: work("Code word?"), lambda: remove_document(chat)
        return lambda: work("Code word?"), lambda: main(["chats", "delete", chat.id, "--yes"])
    if kind == "review":
        review = assistant.new_review(["Code word?"], lease)
        return review.run, lambda: main(["reviews", "delete", review.id, "--yes"])
    matter = assistant.new_matter("Acme", lease.parent)
    if kind == "folder":
        chat = matter.new_chat()
        return lambda: chat.ask("Code word?"), lambda: main(["matters", "remove", "acme", "acme"])
    return lambda: matter.find("code"), lambda: main(["matters", "delete", "acme", "--yes"])


KINDS = ["chat", "document", "search", "review", "folder", "matter"]


@pytest.mark.parametrize("kind", KINDS)
def test_text_that_is_deleted_while_it_is_indexed_is_not_written(
    scripted, lease, monkeypatch, kind
):
    (work, delete), rows = subject(kind, scripted, lease), index._rows
    monkeypatch.setattr(index, "_rows", lambda document: (delete(), rows(document))[1])
    with pytest.raises(EarmarkError, match="deleted"):
        work()
    assert not on_disk()


def test_a_deletion_waits_for_text_that_is_being_written_to_the_index(scripted, lease, monkeypatch):
    work, delete = subject("search", scripted, lease)
    deleting, ticking = threading.Thread(target=delete), index._ticking

    def overtaken(rows, tick):
        if rows.__name__ == "<genexpr>":  # the words, which are the last to be written
            deleting.start()
            deleting.join(0.5)
        return ticking(rows, tick)

    monkeypatch.setattr(index, "_ticking", overtaken)
    with contextlib.suppress(EarmarkError):
        work()
    deleting.join()
    assert not on_disk()


@pytest.mark.parametrize("kind", ["chat", "document", "review", "folder"])
def test_text_that_is_deleted_while_the_model_reads_it_leaves_no_block_and_no_passage(
    scripted, script, lease, kind
):
    work, delete = subject(kind, scripted, lease)
    script.model = lambda prompt: (delete(), "OK")[1]
    with contextlib.suppress(EarmarkError):
        work()
    assert WORD in script.prompt and not on_disk()


@pytest.mark.parametrize("kind", KINDS)
def test_a_deletion_that_was_cut_off_is_finished_by_running_it_again(
    scripted, lease, monkeypatch, kind
):
    work, delete = subject(kind, scripted, lease)
    work()
    with monkeypatch.context() as patched, pytest.raises(Killed):
        patched.setattr(Index, "keep_only", die)
        delete()
    assert on_disk()
    assert main(["chats", "delete", "mistyped", "--yes"]) == 1
    assert not delete() and not on_disk()


def test_a_chat_that_a_killed_window_had_only_hidden_can_be_deleted(scripted, lease, earmark):
    chat = scripted.new_chat(lease)
    with stored() as store:
        store.delete(chat.id)
    assert earmark("chats", "delete", chat.id, "--yes") == 0 and not on_disk()
    assert earmark("chats", "delete", chat.id, "--yes") == 1


def test_an_index_whose_rewriting_was_cut_off_is_rewritten_next_time(scripted, lease, monkeypatch):
    scripted.new_chat(lease).search("Code word?")
    file, rewritings = Index(Paths.locate().index), []

    class Interrupted(sqlite3.Connection):
        def execute(self, sql, *arguments):
            if sql == "VACUUM" and (rewritings.append(sql) or len(rewritings) == 1):
                raise Killed
            return super().execute(sql, *arguments)

    with monkeypatch.context() as patched:
        patched.setattr(
            sqlcipher,
            "connect",
            lambda path, *_: sqlite3.connect(path, isolation_level=None, factory=Interrupted),
        )
        with pytest.raises(Killed):
            file.keep_only(set())
        file.keep_only(set())
        file.keep_only(set())
    assert len(rewritings) == 2
