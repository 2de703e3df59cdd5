"""The Reviews page."""

import csv

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from earmark.gui.review.review_table import ANSWER, SOURCE


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "leases").mkdir()
    (folder / "a.txt").write_text("The rent is 900 pounds a month.")
    (folder / "b.txt").write_text("The garden is kept by the tenant.")
    (folder / "c.txt").touch()
    return folder


def start(user, files):
    page = user.window.review_page
    user.click("Reviews")
    user.click("Add a folder")
    user.choose_file(files)
    page.form.editor.setPlainText("What is the rent?")
    user.click("Start the review")
    return page


def statuses(page):
    return [row.status for row in page.rows.rows]


def test_a_review_is_filled_checked_edited_exported_and_deleted(user, script, files, tmp_path):
    script.replies = ["The rent is 900 pounds a month.", "The document does not say."]
    page = start(user, files)
    user.sees("3 of 3 rows done")
    assert statuses(page) == ["answered", "not found", "not read"]
    assert user.chats() == []

    cell = page.table.visualRect(page.rows.index(0, SOURCE)).center()
    user.qtbot.mouseClick(page.table.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    user.wait(lambda: "900 pounds" in page.viewer.text.toPlainText())

    page.table.edit(page.rows.index(1, ANSWER))
    editor = page.table.findChild(QLineEdit)
    editor.setText("=1+1")
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.wait(lambda: page.rows.rows[1].edited)
    user.click("Export")
    user.choose_file(tmp_path / "out.csv")
    user.sees("Exported to out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert "'=1+1" in list(csv.reader(file))[2]

    user.click("Delete this review")
    user.click("Delete", user.dialog())
    user.wait(page.form.isVisible)
    assert user.window.workspace.reviews.summaries() == []


def test_a_stopped_review_goes_on_after_a_restart(user, launch, script, files):
    script.replies = ["The rent is 900 pounds a month.", "Hold on", "It does not say."]
    script.pause_after("Hold")
    page = start(user, files)
    user.wait(lambda: script.paused)
    user.click("Stop", page)
    user.sees("2 of 3 rows done")
    script.go_on()

    user = launch()
    page = user.window.review_page
    user.click("Reviews")
    user.qtbot.keyClick(user.named("Review")[0], Qt.Key.Key_Down)
    user.click("Go on")
    user.sees("3 of 3 rows done")
    assert len(script.prompts) == 3
    assert statuses(page) == ["answered", "not found", "not read"]
