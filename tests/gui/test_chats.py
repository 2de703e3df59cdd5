import datetime

import pypdfium2 as pdfium
import pytest
from PySide6.QtWidgets import QLineEdit
from tests.scripted import install_tiny

from earmark.gui.chat import chat_actions
from earmark.gui.sidebar import period
from earmark.storage.store import Store


def rows(paths):
    store = Store(paths.database)
    with store.database.reading() as db:
        count = db.execute("SELECT count(*) FROM chats").fetchone()[0]
    store.close()
    return count


@pytest.mark.parametrize(
    ("age", "name"),
    [
        (0, "Today"),
        (1, "Yesterday"),
        (7, "Previous 7 days"),
        (8, "Previous 30 days"),
        (40, "February 2026"),
    ],
)
def test_chats_are_grouped_by_date(age, name):
    today = datetime.date(2026, 3, 20)
    assert period(today - datetime.timedelta(age), today) == name


def test_search_finds_a_word_of_a_reply(user, script):
    script.replies = ["An easement", "A covenant"]
    for question in ("First", "Second"):
        user.click("New chat")
        user.ask(question)
    user.wait(lambda: user.chats() == ["Second", "First"])
    user.window.sidebar.search.setText("easem")
    assert user.wait(lambda: user.chats() == ["First"])
    user.window.sidebar.search.setText("tort")
    assert user.sees("No chat holds those words.")


def test_a_renamed_chat_is_exported_under_its_title(user, tmp_path):
    user.ask("Q")
    user.menu("Rename…")
    user.dialog().findChild(QLineEdit).setText("Harbour lease")
    user.click("Rename")
    user.wait(lambda: user.chats() == ["Harbour lease"])
    user.menu("Export…")
    user.choose_file(tmp_path / "out")
    assert user.sees("Exported as out.pdf")
    text = pdfium.PdfDocument(tmp_path / "out.pdf")[0].get_textpage().get_text_range()
    assert text.split()[:4] == ["Harbour", "lease", "Q", "OK"]


def test_a_deleted_chat_is_erased_when_its_undo_lapses(launch, paths, monkeypatch):
    monkeypatch.setattr(chat_actions, "UNDO_MS", 0)
    install_tiny(paths)
    user = launch()
    user.ask("Q")
    user.menu("Delete")
    assert user.wait(lambda: rows(paths) == 0)
    assert not user.named("Undo")


def test_a_chat_deleted_in_mid_reply_is_erased_at_exit_without_complaint(user, script, paths):
    script.pause_after("O")
    user.send("Q")
    user.wait(lambda: script.paused)
    user.menu("Delete")
    user.wait(lambda: not user.window.workspace.worker.busy)
    assert "There is no chat" not in user.words()
    assert rows(paths) == 1
    user.window.close()
    assert rows(paths) == 0


def test_empty_chats_do_not_pile_up(user, paths, tmp_path):
    (tmp_path / "nothing").mkdir()
    for _ in range(3):
        user.click("New chat")
        user.drop(tmp_path / "nothing")
        assert user.sees("0 of 1 read")
    user.window.close()
    assert rows(paths) == 0


def test_each_draft_and_the_windows_size_outlive_a_restart(user, launch):
    user.ask("Q")
    user.editor.replace_text("for this chat")
    user.click("New chat")
    assert user.editor.toPlainText() == ""
    user.editor.replace_text("@new, with a comma\nand a line")
    user.window.resize(790, 600)
    user = launch(size=None)
    assert user.window.size().toTuple() == (790, 600)
    assert user.editor.toPlainText() == "@new, with a comma\nand a line"
    user.open_chat("Q")
    assert user.editor.toPlainText() == "for this chat"
