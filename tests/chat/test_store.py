import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from earmark.answer.reply import Reply, Source
from earmark.documents.document import Failure
from earmark.errors import EarmarkError
from earmark.storage import chat_search, schema
from earmark.storage.store import Store


@pytest.fixture
def path(home):
    return home / "chats.sqlite"


def add_chat(store, question, text=""):
    chat = store.create()
    store.grow_reply(store.add_turn(chat, None, question), text, "", [])
    return chat


@pytest.mark.parametrize(
    ("search", "found"),
    [("INDEMN", True), ("müller cap", True), ("契約", True), ("5%", True), ('"x" OR', True),
     ("cap zebra", False), ("_", False), ("NEAR(a b)", False), ("ind*", False)],
)  # fmt: skip
def test_search_takes_its_words_as_text(search, found):
    store = Store(None)
    chat = add_chat(store, 'Indemnity: "x" or 契約書?', "Müller has a 5% cap")
    add_chat(store, "Unrelated 50")
    assert [summary.id for summary in store.summaries(search)] == ([chat] if found else [])


def test_a_renamed_chat_keeps_its_title_and_is_found_by_it():
    store = Store(None)
    chat = add_chat(store, "First question")
    store.rename(chat, "Harbour lease")
    store.add_turn(chat, None, "Another")
    assert [summary.title for summary in store.summaries("harbour")] == ["Harbour lease"]


def test_a_deleted_chat_comes_back_whole():
    store = Store(None)
    chat = add_chat(store, "Keep me", "Kept")
    before = store.chat(chat)
    store.delete(chat)
    assert store.summaries() == store.summaries("Keep") == []
    store.undelete(chat)
    assert store.chat(chat) == before


@pytest.mark.parametrize("to", [-1, 2])
def test_rewinding_past_either_end_names_the_range(to):
    store = Store(None)
    with pytest.raises(EarmarkError, match="from 0 to 1"):
        store.rewind(add_chat(store, "One"), to)


def test_a_migration_keeps_the_chats_and_a_backup(path, monkeypatch):
    chat = add_chat(Store(path), "Old")
    step = ("pins", "ALTER TABLE chats ADD COLUMN pinned INTEGER;\n")
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, step))
    assert Store(path).chat(chat).title == "Old"
    (backup,) = path.parent.glob("*.backup")
    assert sqlite3.connect(backup).execute("SELECT title FROM chats").fetchall() == [("Old",)]


def test_a_failed_migration_changes_nothing(path, monkeypatch):
    chat = add_chat(Store(path), "Old")
    with monkeypatch.context() as patch, pytest.raises(sqlite3.OperationalError):
        patch.setattr(
            schema, "MIGRATIONS", (*schema.MIGRATIONS, ("bad", "DELETE FROM turns;\nX;\n"))
        )
        Store(path)
    assert len(Store(path).chat(chat).turns) == 1


def test_a_newer_database_is_refused_untouched(path):
    store = Store(path)
    with store.database.writing() as db:
        db.execute("PRAGMA user_version = 99")
    store.close()
    before = path.read_bytes()
    with pytest.raises(EarmarkError, match="newer Earmark"):
        Store(path)
    assert path.read_bytes() == before


def test_a_damaged_database_is_named_and_left_alone(path):
    path.parent.mkdir()
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(EarmarkError, match="damaged"):
        Store(path)
    assert path.read_bytes() == b"not a database" * 100


def test_a_full_disk_is_named_and_earlier_chats_survive(path):
    store = Store(path)
    chat = add_chat(store, "Safe")
    with store.database.reading() as db:
        db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(EarmarkError, match="disk space"):
        store.add_turn(chat, None, "long " * 50_000)
    assert [turn.question for turn in store.chat(chat).branch] == ["Safe"]


def test_first_launches_at_the_same_moment_share_one_database(path):
    with ThreadPoolExecutor(6) as pool:
        chats = set(pool.map(lambda n: add_chat(Store(path), f"Q{n}"), range(6)))
    assert {summary.id for summary in Store(path).summaries()} == chats


@pytest.mark.parametrize("search", ["", "lease", "zyzzyva", "lease zyzzyva", "契約"])
def test_ten_times_the_chats_take_the_list_and_its_search_few_more_steps(search, monkeypatch):
    monkeypatch.setattr(chat_search, "_COMMON", 50)

    def steps(chats):
        store, counted = Store(None), []
        for number in range(chats):
            add_chat(store, "zyzzyva 契約" if number < 3 else "Other", "The lease")
        with store.database.reading() as db:
            db.set_progress_handler(lambda: counted.append(1), 10)
        assert len(store.summaries(search, limit=20)) in (3, 20)
        return len(counted)

    assert steps(1000) < 3 * steps(100)


def test_any_number_of_deletions_leaves_the_chats_whole():
    store = Store(None)
    chat = add_chat(store, "Who keeps the quokka?")
    files = store.chat(chat).document_set
    store.document_sets.add(
        files, (Failure(f"{n}.txt", Path(str(n)), "Empty.") for n in range(1300))
    )
    for attachment in store.chat(chat).attachments[:-1]:
        store.document_sets.remove(attachment)
        store.database.scrub()
    assert [summary.id for summary in store.summaries("quokka 1299.txt")] == [chat]
    assert store.summaries("1099.txt") == []


def test_fields_that_a_later_release_stored_are_ignored():
    store = Store(None)
    chat = add_chat(store, "Rent?", "900")
    source = Source("lease.pdf", 1, None, "The rent is 900.")
    reply = Reply(chat, 1, "900", "stop", "tiny", "cpu", sources=[source])
    later = reply.to_json() | {"status": "answered", "sources": [vars(source) | {"rank": 1}]}
    with store.database.writing() as db:
        stored = (json.dumps(later), json.dumps(later["sources"]))
        db.execute("UPDATE turns SET reply_json = ?, excerpts_json = ?", stored)
    (turn,) = store.chat(chat).branch
    assert (turn.reply, turn.passages, Reply.from_json(later)) == (reply, [source], reply)
