"""Databases as each release wrote them. A file here is never changed or removed."""

import shutil
from pathlib import Path

from tests.scripted import Script, install_tiny

from earmark.chat.controller import Controller
from earmark.host.model import ModelHost
from earmark.paths import Paths, make_private
from earmark.review.reviews import Reviews
from earmark.settings import Settings
from earmark.storage.store import Store


def test_format_1_opens_whole_and_its_chat_goes_on():
    paths, script = Paths.locate(), Script()
    make_private(paths.data)
    shutil.copyfile(Path(__file__).with_name("chats-1.sqlite"), paths.database)
    store = Store(paths.database)
    (summary,) = store.summaries("repairs")
    chat = store.chat(summary.id)
    first, second = chat.branch
    assert (chat.title, chat.draft, chat.branches) == (
        "When does the lease end?",
        "And the deposit",
        2,
    )
    assert (second.question, second.thinking, second.text) == ("租金?", "Hmm", "The rent is £900.")
    assert [(s.document, s.page, s.section) for s in first.reply.sources] == [
        ("lease.pdf", 1, "12.3")
    ]
    assert second.reply.unsupported == ["£900"]

    lease, locked = chat.attachments
    assert (lease.unread, lease.warnings, locked.locked) == (
        ("page 2 (a scan)",),
        ("A warning.",),
        True,
    )
    assert store.document_sets.document(lease).pages[0].passages[0].boxes == ((0.1, 0.1, 0.9, 0.2),)

    install_tiny(paths)
    controller = Controller(store, ModelHost(paths, Settings(), script.start_engine))
    *_, reply = controller.ask(chat.id, "And then?")
    assert (reply.turn, "It ends on 31 March 2031." in script.prompt) == (3, True)

    reviews = Reviews(controller.store, controller.pipeline)
    rows = reviews.rows(reviews.summaries()[0].id)
    assert [(row.status, row.answer) for row in rows] == [
        ("answered", "March 2031"),
        ("not read", ""),
    ]
