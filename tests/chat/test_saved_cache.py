"""What is read once is not read again, and what is deleted is gone."""

from earmark.chat.controller import Controller
from earmark.storage.store import Store

LEASE = "The lease ends on 31 March. " * 40


def saved(d):
    return {path.name for path in d.paths.blocks.glob("*")}


def test_a_new_chat_in_a_new_launch_restores_all_of_the_documents(desk):
    d = desk()
    d.attach("lease.txt", LEASE)
    d.ask("When?")
    d.launch()
    d.id = d.store.create()
    d.attach("lease.txt", LEASE)
    tokens = d.ask("Who?").tokens
    assert (tokens.reused, tokens.computed) == (0, len("Who?E\nSassistant\n"))
    assert tokens.prompt == tokens.restored + tokens.computed


def test_switching_away_and_back_restores_the_history_too(desk):
    d = desk()
    d.attach("lease.txt", LEASE)
    d.ask("When?")
    first, d.id = d.id, d.store.create()
    d.ask("Something else")
    d.id = first
    assert d.ask("Who?").tokens.computed == len("E\nSuser\nWho?E\nSassistant\n")


def test_ten_chats_share_their_documents_blocks(desk):
    d, sizes = desk(), []
    for number in range(10):
        d.id = d.store.create()
        d.attach("lease.txt", LEASE)
        d.ask(f"{number}?")
        sizes.append(d.host.blocks.size())
    assert sizes[0] < sizes[-1] < 1.2 * sizes[0]


def test_a_changed_document_costs_what_follows_the_change(desk):
    d = desk()
    d.attach("lease.txt", LEASE + "Rent is 5.")
    d.ask("Rent?")
    d.launch()
    d.id = d.store.create()
    d.attach("lease.txt", LEASE + "Rent is 6.")
    assert d.ask("Rent?").tokens.restored == 1024


def test_clearing_the_cache_touches_no_chat(desk):
    d = desk()
    d.attach("lease.txt", LEASE)
    d.ask("When?")
    before = d.chat
    d.host.clear_blocks()
    d.launch()
    assert d.chat == before
    assert d.ask("Who?").tokens.restored == 0


def test_a_temporary_chat_restores_but_changes_no_file(desk, home):
    def files():
        return {path: path.stat().st_mtime_ns for path in home.rglob("*")}

    d = desk()
    d.attach("lease.txt", LEASE)
    d.ask("When?")
    d.store.close()
    d.launch()
    d.store.close()
    before = files()
    d.store = Store(None)
    d.controller, d.id = Controller(d.store, d.host), d.store.create()
    d.attach("lease.txt", LEASE)
    assert d.ask("Secret?").tokens.restored > len(LEASE)
    assert files() == before


def test_a_removed_document_leaves_the_prompt_the_store_and_the_saved_cache(desk):
    d = desk(["Hello.", "The code word is heron."])
    d.attach("lease.txt", LEASE)
    d.ask("Hi")
    without = saved(d)
    d.attach("memo.txt", "The code word is heron. " + "Padding for a plover. " * 8)
    d.ask("Code word?")
    assert saved(d) > without
    d.controller.detach(d.id, "memo.txt")
    assert saved(d) <= without
    assert len(saved(d)) >= 4
    d.ask("Again?")
    assert "heron" not in d.script.prompt
    assert [turn.withdrawn for turn in d.chat.branch] == [None, "memo.txt", None]
    assert not any(b"plover" in path.read_bytes() for path in d.paths.data.iterdir())


def test_erasing_a_chat_keeps_only_what_another_chat_uses(desk):
    d = desk()
    d.attach("lease.txt", LEASE)
    d.ask("When?")
    first, kept, d.id = d.id, saved(d), d.store.create()
    d.attach("lease.txt", LEASE)
    d.ask("Zyzzyva?")
    d.controller.erase(d.id)
    assert saved(d) == kept
    d.controller.erase(first)
    assert not saved(d)
    stored = b"".join(path.read_bytes() for path in d.paths.data.iterdir()).lower()
    assert b"zyz" not in stored
    assert b"31 march" not in stored
