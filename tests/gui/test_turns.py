from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication
from tests.scripted import install_tiny

from earmark.errors import EarmarkError
from earmark.storage.store import Store


def questions(user):
    return [question for question, _ in user.transcript()]


def stored_chat(paths, turns):
    store = Store(paths.database)
    chat, head = store.create(), None
    for number in range(1, turns + 1):
        head = store.add_turn(chat, head, f"Question {number}")
        store.grow_reply(head, f"Answer {number}", "", [])
    store.close()


def test_stop_keeps_the_words_so_far_and_never_half_a_character(user, script):
    script.replies = ["👩‍⚖️ 𠮷 € and much more"]
    script.pause_after("𠮷")
    user.send("Who?")
    user.wait(lambda: "𠮷" in user.turn(1).reply.toPlainText())
    user.click("Stop")
    turn = user.answered()
    stored = user.window.workspace.store.chat(user.window.conversation.id).branch[0]
    assert turn.reply.toPlainText() == stored.text.strip()
    assert stored.text.startswith("👩‍⚖️ 𠮷")
    assert "\ufffd" not in stored.text and "more" not in stored.text
    assert "This reply was stopped." in user.words(turn)


def test_editing_turn_two_of_four_keeps_both_branches_through_switches_and_a_restart(user, launch):
    for question in "ABCD":
        user.ask(question)
    user.click("Edit", user.turn(2))
    (editor,) = user.named("Edited question")
    editor.replace_text("X")
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.answered()
    user.ask("Y")
    for _ in range(5):
        user.click("Previous version", user.turn(2))
        assert questions(user) == list("ABCD")
        user.click("Next version", user.turn(2))
        assert questions(user) == list("AXY")
    user = launch()
    assert questions(user) == list("AXY")
    user.click("Previous version")
    assert questions(user) == list("ABCD")


def test_regenerate_keeps_the_earlier_reply_beside_the_new_one(user, script):
    script.replies = ["One", "Two"]
    user.click("Regenerate", user.ask("Q"))
    user.answered()
    assert user.transcript() == [("Q", "Two")]
    user.click("Previous version")
    assert user.transcript() == [("Q", "One")]


def test_a_rewind_can_be_undone_with_the_draft_that_it_displaced(user):
    for question in "AB":
        user.ask(question)
    user.editor.replace_text("half a thought")
    user.click("Rewind", user.turn(1))
    assert (questions(user), user.editor.toPlainText()) == ([], "A")
    assert user.sees("2 later turns kept")
    user.click("Undo rewind")
    assert (questions(user), user.editor.toPlainText()) == (["A", "B"], "half a thought")
    user.click("Rewind", user.turn(2))
    user.ask("C")
    assert (questions(user), user.editor.toPlainText()) == (["A", "C"], "half a thought")


def test_a_removed_turn_leaves_the_prompt_and_can_be_brought_back(user, script):
    for question in ("first", "secret", "third"):
        user.ask(question)
    user.click("Remove turn", user.turn(2))
    assert questions(user) == ["first", "third"]
    user.click("Undo")
    assert questions(user) == ["first", "secret", "third"]
    user.click("Remove turn", user.turn(2))
    user.ask("fourth")
    assert "third" in script.prompt and "secret" not in script.prompt


def test_a_failed_reply_says_why_in_place_and_can_be_tried_again(user, script):
    script.replies = [EarmarkError("Memory ran out."), "Better"]
    turn = user.ask("Q")
    assert "Memory ran out." in user.words(turn)
    assert user.words().count("Memory ran out.") == 1
    user.click("Try again", turn)
    assert user.answered().reply.toPlainText() == "Better"


def test_thinking_is_folded_away_and_is_not_copied(user, script):
    script.replies = ["<think>Let me see.</think>Yes."]
    turn = user.ask("Q")
    assert not user.named("Thinking 1")
    user.click("Thinking")
    assert user.named("Thinking 1")[0].toPlainText() == "Let me see."
    user.click("Copy", turn)
    assert QApplication.clipboard().text() == "Yes."


def test_other_chats_can_be_read_and_asked_while_a_reply_is_written(user, script):
    script.replies = ["Old reply", "New reply goes on", "Queued reply"]
    user.ask("Old")
    user.click("New chat")
    script.pause_after("New reply")
    user.send("New")
    user.wait(lambda: script.paused)
    user.open_chat("Old")
    assert user.transcript() == [("Old", "Old reply")]
    user.send("Queued")
    assert user.sees("Waiting for the model")
    user.open_chat("New")
    assert user.transcript() == [("New", "New reply")]
    script.go_on()
    assert user.answered().reply.toPlainText() == "New reply goes on"
    user.open_chat("Old")
    assert user.answered().reply.toPlainText() == "Queued reply"


def test_closing_in_mid_reply_keeps_the_question_and_the_words(user, script, launch):
    script.replies = ["So far and no further"]
    script.pause_after("So far")
    user.send("Q")
    user.wait(lambda: script.paused)
    user = launch()
    ((question, reply),) = user.transcript()
    assert question == "Q" and reply.startswith("So far") and "further" not in reply
    assert user.sees("This reply was stopped.")


def test_the_transcript_marks_where_the_memory_begins(launch, paths):
    install_tiny(paths)
    user = launch(context=512)
    for letter in "abcd":
        user.ask(letter * 60)
    dropped = user.wait(
        lambda: (o := user.window.read_ahead.context_use) and o.coverage.dropped_turns
    )
    assert user.sees("memory of this chat begins here", user.turn(dropped))
    assert "% of about a page used" in user.words()


def test_a_long_chat_builds_only_its_end_until_the_reader_scrolls_back(launch, paths):
    stored_chat(paths, 500)
    user = launch()
    user.open_chat("Question 1")
    transcript = user.page.transcript
    bar = transcript.verticalScrollBar()
    user.wait(lambda: bar.value() >= transcript.height())
    assert bar.value() == bar.maximum()
    assert "Earmark closed while writing it" in user.words(user.turn(500))
    assert len(transcript.views) < 40
    top = transcript.views[0]
    bar.setValue(0)
    place = top.mapTo(transcript, top.rect().topLeft())
    user.turn(top.number - 3)
    user.wait(lambda: top.mapTo(transcript, top.rect().topLeft()) == place)
    assert bar.value() > 0


def test_scrolling_up_and_selecting_hold_during_a_reply_and_a_button_returns(user, script):
    script.replies = ["".join(f"Line {number}.\n\n" for number in range(90))]
    script.pause_after("Line 45.")
    user.send("Q")
    bar = user.page.transcript.verticalScrollBar()
    user.wait(lambda: "Line 45." in user.turn(1).reply.toPlainText() and bar.maximum() > 200)
    reply = user.turn(1).reply
    assert bar.value() == bar.maximum()
    bar.setValue(100)
    assert reply.find("Line 7.") or reply.find("Line 7.", reply.document().FindFlag.FindBackward)
    script.go_on()
    user.answered()
    user.wait(lambda: bar.maximum() > 1500)
    assert (bar.value(), reply.textCursor().selectedText()) == (100, "Line 7.")
    user.click("Latest")
    assert bar.value() == bar.maximum()
