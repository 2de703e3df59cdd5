from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QInputMethodEvent
from PySide6.QtWidgets import QApplication, QSpacerItem, QWidgetItem
from shiboken6 import getAllValidWrappers

from earmark.gui.widgets.controls import in_reading_order

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


def press(user, key, modifier=Qt.KeyboardModifier.NoModifier):
    user.qtbot.keyClick(QApplication.focusWidget(), key, modifier)


def tab_round(user):
    visited = [QApplication.focusWidget()]
    for _ in range(200):
        press(user, Key.Key_Tab)
        if QApplication.focusWidget() is visited[0]:
            break
        visited.append(QApplication.focusWidget())
    return visited


def test_enter_while_composing_commits_the_text_and_does_not_send(user):
    user.editor.replace_text("契約")
    QApplication.sendEvent(user.editor, QInputMethodEvent("かいじょ", []))
    press(user, Key.Key_Return)
    assert user.editor.toPlainText() == "契約かいじょ"
    assert not user.window.conversation.turns
    press(user, Key.Key_Return)
    assert user.answered().question.toPlainText() == "契約かいじょ"


def test_shift_enter_makes_a_new_line_and_the_composer_grows(user):
    height = user.editor.height()
    for _ in range(3):
        user.qtbot.keyClicks(user.editor, "line")
        press(user, Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    assert user.editor.toPlainText() == "line\n" * 3
    assert user.editor.height() > 2 * height


def test_tab_visits_every_control_in_reading_order_and_each_has_a_name(user, launch, tmp_path):
    (tmp_path / "fee.txt").write_text("The fee is 500 pounds.")
    user.drop(tmp_path / "fee.txt")
    for question in "AB":
        user.ask(question)
    user = launch()
    user.turn(1)
    user.click("fee.txt")
    user.wait(lambda: user.named("Text of the document"))
    visited = tab_round(user)
    names = [QAccessible.queryAccessibleInterface(w).text(QAccessible.Text.Name) for w in visited]
    assert all(names) and len(names) < 60
    assert set(visited) == {
        w for w in in_reading_order(user.window.centralWidget()) if w.isEnabled()
    }
    turns = [name for name in names if name[-1] in "12"]
    assert turns == ["Question 1", "Reply 1", "Question 2", "Reply 2"]
    spoken = QAccessible.queryAccessibleInterface(user.turn(2).reply)
    assert spoken.text(QAccessible.Text.Value) == "OK"


def test_the_main_job_needs_no_mouse(user, script, tmp_path):
    (tmp_path / "fee.txt").write_text("The fee is 500 pounds.")
    press(user, Key.Key_O, CONTROL)
    user.choose_file(tmp_path / "fee.txt")
    with user.qtbot.waitActive(user.window):
        user.window.activateWindow()
    script.replies = ["It is a long story"]
    script.pause_after("It is")
    user.qtbot.keyClicks(QApplication.focusWidget(), "Fee?")
    press(user, Key.Key_Return)
    user.wait(lambda: script.paused)
    press(user, Key.Key_Escape)
    assert user.answered().turn.finish == "cancelled"
    assert "500 pounds" in script.prompt
    press(user, Key.Key_R, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert (user.transcript(), user.editor.toPlainText()) == ([], "Fee?")
    press(user, Key.Key_N, CONTROL)
    assert user.sees("Ask about your documents")


def test_backspace_and_delete_lose_nothing_in_any_pane(user, tmp_path):
    (tmp_path / "fee.txt").write_text("The fee is 500 pounds.")
    user.drop(tmp_path / "fee.txt")
    user.ask("Q")
    user.wait(lambda: user.chats() == ["Q"])
    user.menu("Documents")
    before, chats = user.window.conversation.chat, user.window.sidebar.list
    for control in [each for each in tab_round(user) if each is not chats]:
        control.setFocus()
        press(user, Key.Key_Backspace)
        press(user, Key.Key_Delete)
    assert user.window.workspace.store.chat(before.id).turns == before.turns
    assert user.transcript() == [("Q", "OK")]
    chats.setFocus()
    press(user, Key.Key_Backspace)
    assert user.window.conversation.id == before.id
    press(user, Key.Key_Delete)
    user.wait(lambda: not user.chats())
    user.click("Undo")
    assert user.transcript() == [("Q", "OK")]
    assert user.window.conversation.attachments == before.attachments


def test_enter_in_the_search_opens_its_first_result(user):
    user.ask("About the harbour")
    user.menu("New chat")
    user.ask("About the roof")
    user.window.search()
    user.window.sidebar.search.setText("harbour")
    user.wait(lambda: user.chats() == ["About the harbour"])
    press(user, Key.Key_Return)
    assert user.window.conversation.chat.title == "About the harbour"


def test_escape_closes_the_pane_from_the_composer_too(user, tmp_path):
    (tmp_path / "a.txt").write_text("Rent")
    user.drop(tmp_path / "a.txt")
    user.page.pane.show_list()
    user.editor.setFocus()
    press(user, Key.Key_Escape)
    assert not user.page.pane.isVisible()


def test_tab_leaves_python_no_hold_on_what_a_layout_may_free(user):
    user.ask("Q")
    user.qtbot.keyClick(user.editor, Qt.Key.Key_Tab)
    assert not user.editor.hasFocus()
    user.click("Rewind", user.turn(1))
    held = [each for each in getAllValidWrappers() if isinstance(each, QWidgetItem | QSpacerItem)]
    assert len(held) == 0
