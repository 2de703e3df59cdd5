"""What a home holds: as its user sees it, and as someone would who read every byte with the key."""

import contextlib
from collections import Counter

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from tests.reliability.workday import CODE_WORD

from earmark.engine.blocks import BlockStore
from earmark.export.chat import caveats
from earmark.lock import sqlcipher
from earmark.lock.access import Access
from earmark.matters.matters import Matters
from earmark.review.reviews import Reviews
from earmark.storage.store import Store

_PAGE, _RESERVED, _IV = 4096, 80, 16
_LOG_HEADER, _FRAME_HEADER = 32, 24


def facts(paths):
    """A set of tuples. Ids and times are left out, as they differ from one run to the next."""
    with contextlib.closing(Store(paths.database)) as store:
        return {*_chats(store), *_reviews(store), *_matters(store)}


def check_integrity(paths):
    with Access(paths) as access:
        for file, index in ((paths.database, "search"), (paths.index, "words")):
            if not file.exists():
                continue
            with contextlib.closing(sqlcipher.connect(file, access.key(), 0)) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                assert db.execute("PRAGMA foreign_key_check").fetchall() == []
                if db.execute("PRAGMA user_version").fetchone()[0]:
                    db.execute(f"INSERT INTO {index} ({index}) VALUES ('integrity-check')")


def words_on_disk(paths):
    """Each code word, with a file that has it. With the lock on, none may be readable as it is."""
    with Access(paths) as access:
        key = access.key()
    found, blocks = {}, BlockStore(paths.blocks, key=key)
    for file in (f for f in paths.data.parent.rglob("*") if f.is_file()):
        content = file.read_bytes()
        assert not (key and CODE_WORD.search(content)), file
        if file.parent == paths.blocks:
            content = _text_of_block(blocks, file)
        elif key and file.name.endswith((".sqlite", ".sqlite-wal")):
            content = _decrypted(content, key, is_log=file.name.endswith("-wal"))
        found |= dict.fromkeys(map(bytes.decode, CODE_WORD.findall(content)), file.name)
    return found


def words_in(facts):
    return set(map(bytes.decode, CODE_WORD.findall(repr(facts).encode())))


def _documents(store, owner, attachments):
    for each in attachments:
        yield "document", owner, each.name, str(each.path), store.document_sets.document(each).text


def _chats(store):
    owners = Counter()
    for summary in store.summaries():
        chat = store.chat(summary.id)
        owner = chat.system or f"a chat of {summary.matter}"
        owners[owner] += 1
        yield "chat", owner, owners[owner], chat.grounding
        yield from _documents(store, owner, chat.attachments)
        for turn in chat.turns.values():
            yield "question", owner, turn.question
            if reply := turn.reply:
                yield "reply", owner, turn.question, turn.text, reply.finish
                evidence = repr((turn.passages, reply.sources, reply.items, reply.unsupported))
                yield "evidence", owner, turn.question, evidence, turn.withdrawn
            else:
                assert turn.withdrawn or "incomplete" in " ".join(caveats(turn))
                yield "cut off", owner, turn.text, repr(turn.passages)


def _reviews(store):
    reviews, owners = Reviews(store, None), Counter()
    for review in reviews.summaries():
        owner = (review.title, *review.questions)
        owners[owner] += 1
        yield "review", owner, owners[owner]
        yield from _documents(store, owner, reviews.attachments(review.id))
        for row in (row for row in reviews.rows(review.id) if row.status != "waiting"):
            history = [(c.who, c.action, c.text) for c in reviews.cells.history(row.id)]
            shown = row.status, row.answer, row.checked_by, row.sources, row.reply.passages
            yield "cell", owner, row.document, row.place, repr((shown, row.reply.coverage, history))


def _matters(store):
    matters = Matters(store)
    for matter in matters.all():
        yield "matter", matter.name, *map(str, matters.watched(matter.id))
        yield from _documents(store, matter.name, matters.chosen(matter.id))


def _text_of_block(blocks, file):
    """The scripted runtime saves the running sum of its tokens, which are bytes."""
    block = blocks._block_in(file.name)
    entries = blocks._entries(block, memoryview(file.read_bytes()))
    if entries is None:
        return b""  # it was half written
    sums = np.frombuffer(entries, np.float32).reshape(2, block.end - block.start, -1)[0, :, 0]
    return np.diff(sums).astype(np.uint8).tobytes()


def _decrypted(content, key, *, is_log):
    """Every page of an SQLCipher file, whether or not it is in use."""
    cipher, pages = algorithms.AES(bytes.fromhex(key.for_databases[2:-1])), []
    first, gap = (_LOG_HEADER + _FRAME_HEADER, _FRAME_HEADER) if is_log else (0, 0)
    for start in range(first, len(content) - _PAGE + 1, _PAGE + gap):
        end = start + _PAGE - _RESERVED
        decryptor = Cipher(cipher, modes.CBC(content[end : end + _IV])).decryptor()
        pages.append(decryptor.update(content[start:end]))
    return b"".join(pages)
