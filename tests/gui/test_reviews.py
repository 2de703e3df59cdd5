"""The Reviews page."""

import csv
import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QCheckBox, QLineEdit
from tests.review.invoices import COLUMNS, answer, write_invoice, write_invoices

from earmark.review.question_sets import QuestionSets

Key = Qt.Key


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


@pytest.fixture
def invoices(user, script, tmp_path):
    """The page, with a finished review that was made from an imported set."""
    script.model, page = answer, user.window.review_page
    (file := tmp_path / "Bills.json").write_text(json.dumps(COLUMNS))
    user.click("Reviews")
    page.form.add_files(write_invoices(tmp_path / "invoices"))
    user.menu("Import a set…")
    user.choose_file(file)
    user.click("Save", user.dialog())
    user.click("Start the review")
    user.sees("9 of 9 cells done")
    return page


def statuses(page):
    return [row.status for row in page.shown.model.rows]


def shown(page, place):
    return [line.cells[place].shown for line in page.shown.model.lines]


def click_cell(user, line, place):
    grid = user.window.review_page.panel.grid
    middle = grid.visualRect(grid.model().index(line, place)).center()
    user.qtbot.mouseClick(grid.viewport(), Qt.MouseButton.LeftButton, pos=middle)


def press(user, *keys):
    grid = user.window.review_page.panel.grid
    user.window.activateWindow()
    grid.setFocus()
    user.wait(grid.hasFocus)
    for key in keys:
        user.qtbot.keyClick(grid, key)


def enter(user, text):
    field = user.dialog().findChild(QLineEdit)
    user.wait(field.hasFocus)
    field.setText(text)
    user.qtbot.keyClick(field, Key.Key_Return)


def test_a_review_is_filled_checked_edited_exported_and_deleted(user, script, files, tmp_path):
    script.replies = ["The rent is 900 pounds a month.", "The document does not say."]
    page = start(user, files)
    user.sees("3 of 3 cells done")
    assert statuses(page) == ["answered", "not found", "not read"]
    assert user.chats() == []

    click_cell(user, 0, 0)
    user.wait(lambda: "900 pounds" in page.panel.viewer.text.toPlainText())
    press(user, Key.Key_Down, Key.Key_Return)
    enter(user, "=1+1")
    user.click("Export")
    user.choose_file(tmp_path / "out.csv")
    user.sees("Exported to out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert "'=1+1" in list(csv.reader(file))[2]

    user.menu("Delete the review…")
    user.click("Delete", user.dialog())
    user.wait(page.form.isVisible)
    assert user.window.workspace.reviews.summaries() == []


def test_the_sidebar_that_made_way_for_a_source_is_back_in_a_new_chat(user, invoices):
    user.window.resize(1000, 700)
    click_cell(user, 0, 1)
    user.wait(user.window.sidebar.isHidden)
    user.menu("New chat")
    assert user.window.sidebar.isVisible()


def test_a_grid_is_sorted_filtered_totalled_and_copied(user, invoices):
    panel = invoices.panel

    def totals():
        return [panel.totals.item(line, 0).text() for line in range(panel.totals.rowCount())]

    assert QuestionSets(user.window.workspace.store).find("Bills")
    assert totals() == ["300.00 EUR", "1,299.50 GBP"]
    click_cell(user, 0, 1)
    press(user, Key.Key_S)
    assert shown(invoices, 1) == ["2 May 2030", "31 Mar 2031", "Not found"]

    panel.filter.setText("buyer")
    assert totals() == ["1,299.50 GBP"] and user.sees("2 of 3 documents")
    panel.grid.selectAll()
    user.menu("Copy")
    assert [line.split("\t") for line in QApplication.clipboard().text().splitlines()] == [
        ["Document", "Total", "Unit", "Due", "Payer"],
        ["a.txt", "1200.5", "GBP", "2031-03-31", "buyer"],
        ["c.txt", "99", "GBP", "Not found", "buyer"],
    ]
    user.click("Show all")
    user.named("Show")[0].setCurrentText("Not as expected")
    assert shown(invoices, 2) == ["seller"]


def test_a_grid_is_signed_off_from_the_keyboard(user, script, invoices):
    grid, model = invoices.panel.grid, invoices.shown.model
    user.menu("Sign as…")
    enter(user, "Ann Lee")
    click_cell(user, 0, 0)
    press(user, Key.Key_Space)
    user.sees("Checked by Ann Lee")

    press(user, Key.Key_Right, Key.Key_F2)
    enter(user, "soon")
    user.sees("is not a date", user.dialog())
    enter(user, "1 April 2031")
    user.sees("Corrected and checked by Ann Lee")
    user.sees("The model had said: “2031-03-31”")
    press(user, Key.Key_A)
    user.sees("is not asked again")

    press(user, Key.Key_J)
    assert grid.current.shown == "seller"
    press(user, Key.Key_N)
    enter(user, "Ask them.")
    script.model, script.insists = lambda prompt: "buyer", False
    press(user, Key.Key_A)
    user.wait(lambda: grid.current.shown == "buyer")
    assert grid.current.comment == "Ask them."

    script.model = lambda prompt: "£12"  # which the file does not hold
    press(user, Key.Key_Down, Key.Key_Left, Key.Key_Left, Key.Key_A)
    user.sees("9 of 9 cells done · 2 checked · 1 to look at")
    invoices.panel.findChild(QCheckBox).click()
    assert [line.name for line in model.lines] == ["c.txt", "a.txt", "b.txt"]

    press(user, Key.Key_C)
    user.wait(user.page.isVisible)
    assert [file.name for file in user.window.conversation.attachments] == ["c.txt"]


def test_a_changed_file_is_read_again_and_a_new_column_is_asked(user, invoices, tmp_path):
    write_invoice(tmp_path / "invoices" / "b.txt", "€4,000", "2 May 2030", "buyer")
    invoices.shown.look_at_files()
    user.sees("their cells are stale: b.txt")
    user.click("Read again")
    user.wait(lambda: shown(invoices, 0) == ["1,200.50 GBP", "4,000.00 EUR", "99.00 GBP"])
    assert invoices.panel.totals.item(0, 0).text() == "4,000.00 EUR"
    user.click("Add a column")
    enter(user, "Which bank?")
    user.sees("12 of 12 cells done")
    assert shown(invoices, 3) == ["Not found"] * 3 and "stale" not in user.words()


def test_a_chat_does_not_wait_for_a_cell_and_the_review_then_goes_on(user, script, files):
    script.replies = ["Hold on", "Hello.", "The rent is 900 pounds a month.", "It does not say."]
    script.pause_after("Hold")
    page = start(user, files)
    user.wait(lambda: script.paused)
    user.click("New chat")
    assert user.ask("Hi").reply.toPlainText() == "Hello."
    user.wait(lambda: statuses(page) == ["answered", "not found", "not read"])


@pytest.mark.parametrize("is_stopped", [True, False])
def test_a_review_goes_on_after_a_restart_unless_stopped(user, launch, script, files, is_stopped):
    script.replies = ["The rent is 900 pounds a month.", "Hold on", "It does not say."]
    script.pause_after("Hold")
    page = start(user, files)
    user.wait(lambda: script.paused)
    if is_stopped:
        user.click("Stop", page)
        user.sees("2 of 3 cells done")

    user = launch()
    page = user.window.review_page
    assert not (is_stopped and page.run.busy)
    if not is_stopped:
        user.wait(lambda: not page.run.busy)
    user.click("Reviews")
    user.qtbot.keyClick(user.named("Review")[0], Key.Key_Down)
    if is_stopped:
        user.click("Go on")
    user.sees("3 of 3 cells done")
    assert len(script.prompts) == 3
    assert statuses(page) == ["answered", "not found", "not read"]
