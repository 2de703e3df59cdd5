import hashlib
from dataclasses import replace
from itertools import product

import psutil
import pypdfium2
import pytest
import xlsxwriter
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication, QLabel, QToolButton
from tests.documents.fixtures import draw_pdf, picture, read_here, write_pdf
from tests.scripted import install_tiny

from earmark.answer.reply import Source
from earmark.documents.document import Document, Mark, Page, Passage, TablePart
from earmark.documents.pdf.letters import place_letters
from earmark.gui.viewer.selection import line_boxes, nearest_letter
from earmark.gui.viewer.sheets import sheets_of
from earmark.gui.viewer.spans import Span, find_all
from earmark.gui.viewer.text_view import cut_into_pieces

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
LEFT = Qt.MouseButton.LeftButton
RENT = "The monthly rent is 2,450 euros."
DUTIES = ("Use", "Repair", "Access", "Paint", "Light", "Signs", "Locks", "Heat", "Works", "Rates")


def press(user, key, modifier=Qt.KeyboardModifier.NoModifier):
    user.qtbot.keyClick(QApplication.focusWidget(), key, modifier)


def opened(user, path):
    user.drop(path)
    user.click(path.name)
    viewer = user.page.pane.viewer
    user.wait(lambda: viewer.view.isVisible() and viewer.view.texts)
    return viewer


def stored(user, document):
    """Puts a document into the chat as if its file had been read."""
    document = replace(document, digest=hashlib.sha256(document.path.read_bytes()).hexdigest())
    user.ask("Hello")
    user.window.conversation.edit(
        lambda store, chat: store.document_sets.add(store.chat(chat).document_set, [document])
    )
    user.click(document.name)
    return user.page.pane.viewer


def on_screen(user, pages, span):
    """Waits until the span's first line is in sight, and gives its place."""
    view = pages.viewport()
    user.wait(lambda: any(view.rect().contains(rect.toRect()) for rect in pages.rects_of(span)))
    return pages.rects_of(span)[0]


def marked(text_view):
    return [mark.cursor.selectedText() for mark in text_view.extraSelections()]


def test_a_long_pdf_is_scrolled_searched_zoomed_selected_and_asked_about(user, tmp_path):
    titles = map(" ".join, product(("Roof", "Wall", "Door", "Yard", "Shop", "Lift"), DUTIES))
    texts = [f"{n}. {title}\nThe Tenant’s duty is {title}." for n, title in enumerate(titles, 1)]
    texts[39] += f"\n{RENT}"
    viewer = opened(user, write_pdf(tmp_path / "lease.pdf", texts))
    pages, number = viewer.pages, user.named("Page")[0]
    user.qtbot.keyClick(pages, Key.Key_End)
    assert number.value() == 60
    number.setValue(20)
    on_screen(user, pages, Span(19, 0, 2))

    user.click("Outline of the clauses")
    clause = viewer.outline.topLevelItem(29)
    assert (clause.text(0), clause.text(1)) == ("30 Door Rates", "30")
    viewer.outline.itemActivated.emit(clause, 0)
    on_screen(user, pages, Span(29, 0, 2))

    user.editor.setFocus()
    press(user, Key.Key_F, CONTROL)
    user.qtbot.keyClicks(QApplication.focusWidget(), "tenant's DUTY")
    user.sees("30 of 60")
    press(user, Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    user.sees("29 of 60")
    viewer.find_bar.field.setText("monthly rent is 2,450")
    user.sees("1 of 1")
    match = viewer.find_bar.matches.current
    fitted = on_screen(user, pages, match).width()

    user.click("Widen the pane")
    user.wait(lambda: on_screen(user, pages, match).width() > 1.5 * fitted)
    assert not user.window.sidebar.isVisible()
    user.click("Widen the pane")
    user.wait(lambda: on_screen(user, pages, match).width() < 1.1 * fitted)
    assert user.window.sidebar.isVisible()
    fitted = on_screen(user, pages, match).width()
    press(user, Key.Key_Equal, CONTROL)
    assert on_screen(user, pages, match).width() > fitted
    user.click("Fit to width")
    viewer.outline.setMinimumHeight(pages.height())  # the pages get less room
    user.qtbot.wait(20)
    words = on_screen(user, pages, match)
    assert words.width() == fitted and not pages.horizontalScrollBar().maximum()

    y = round(words.center().y())
    user.qtbot.mousePress(pages.viewport(), LEFT, pos=QPoint(round(words.left()) + 2, y))
    user.qtbot.mouseMove(pages.viewport(), end := QPoint(pages.viewport().width() - 5, y))
    user.qtbot.mouseRelease(pages.viewport(), LEFT, pos=end)
    user.qtbot.keyClick(pages, Key.Key_C, CONTROL)
    assert QApplication.clipboard().text() == "monthly rent is 2,450 euros."
    user.editor.replace_text("Is that fair?")
    user.click("Ask about this")
    assert user.editor.toPlainText() == (
        "About this passage of lease.pdf, page 40:\n“monthly rent is 2,450 euros.”\n\nIs that fair?"
    )

    def renderers():
        return [c for c in psutil.Process().children() if "render" in " ".join(c.cmdline())]

    assert len(renderers()) == 1
    user.click("Close the pane")
    assert not renderers()


def test_the_sources_of_a_reply_are_stepped_through_across_documents(user, script, tmp_path):
    roof = "The landlord repairs the roof within twenty days."
    (tmp_path / "a.txt").write_text(f"𠮷 👩‍⚖️ stands first.\n\n{RENT}", encoding="utf-8")
    (tmp_path / "b.txt").write_text(roof)
    user.drop(tmp_path / "a.txt", tmp_path / "b.txt")
    script.replies = [f"{RENT} {roof}"]
    user.click("Source: a.txt", user.ask("What is the monthly rent, and who repairs the roof?"))
    text = user.page.pane.viewer.text
    user.wait(lambda: marked(text) == [RENT])
    user.click("Next source (F8)")
    user.wait(lambda: marked(text) == [roof])
    assert user.sees("2 of 2", user.page.pane) and user.sees("b.txt", user.page.pane)
    press(user, Key.Key_F8, Qt.KeyboardModifier.ShiftModifier)
    user.wait(lambda: marked(text) == [RENT])


def test_a_long_text_is_searched_to_its_end_and_too_much_of_it_is_not_quoted(user, tmp_path):
    (path := tmp_path / "long.txt").write_text("Words in a row.\n\n" * 2000 + RENT)
    viewer = opened(user, path)
    viewer.find_bar.field.setText("2,450")
    user.wait(lambda: marked(viewer.text) == ["2,450"])
    viewer.find_bar.field.setText("(.*)")
    user.sees("Not found")
    viewer.text.selectAll()
    user.click("Ask about this")
    assert user.sees("A question can quote 4,000 characters") and not user.editor.toPlainText()
    viewer.text.moveCursor(QTextCursor.MoveOperation.Start)
    assert not user.named("Ask about this")


def test_a_workbook_is_a_grid_with_the_cited_row_marked(user, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "fees.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Draft", "A long remark. " * 200])
        sheet = book.add_worksheet("Fees")
        sheet.write_row(2, 0, ["Item", "Note", "Amount"])
        for n in range(200):
            sheet.write_row(3 + n, 0, [f"Item {n}", None, 1000 + n])
        sheet.write_string(154, 1, "=1+1")
        sheet.write_string(204, 0, "All of these fees are in euros, and before tax.")
    viewer = opened(user, path)
    table, model = viewer.sheet.table, viewer.sheet.table.model()
    assert model.rowCount() == 2 and model.index(1, 0).data().count("remark") == 200

    cited = Source("fees.xlsx", None, "Fees, row 154", "Item: Item 150 | Amount: 1150")
    user.page.pane.show_source(cited)
    cells = [model.index(row, 0) for row in range(model.rowCount())]
    (cell,) = [cell for cell in cells if cell.data(Qt.ItemDataRole.BackgroundRole)]
    assert cell.data() == "Item 150" and table.viewport().rect().intersects(table.visualRect(cell))
    assert model.headerData(cell.row(), Qt.Orientation.Vertical) == "154"
    assert model.headerData(2, Qt.Orientation.Horizontal) == "Amount"
    assert table.columnSpan(model.rowCount() - 1, 0) == 3 and table.columnWidth(0) < 150

    table.selectRow(cell.row() + 1)
    table.setFocus()
    user.menu("Copy")
    assert QApplication.clipboard().text() == "Item 151\t'=1+1\t1151"
    user.click("Ask about this")
    assert "“Item: Item 151 | Note: =1+1 | Amount: 1151”" in user.editor.toPlainText()
    viewer.find_bar.field.setText("amount")
    assert user.sees("1 of 1")


def test_a_row_that_the_workbook_hides_says_so_beside_its_number(tmp_path):
    passages = Passage(0, 7, "row 1"), Passage(8, 24, "row 2")
    table = TablePart(rows=("Van\t4", "Car\t5"), passages=(0, 1))
    page = Page(None, "Van | 4\n[hidden] Car | 5", passages=passages, tables=(table,))
    (sheet,) = sheets_of(Document("a.xlsx", tmp_path, "", (page,)))
    assert sheet.numbers == ["1", "2 [hidden]"] and sheet.rows == ["Van\t4", "Car\t5"]


def test_a_photograph_is_shown_upright_with_its_source_marked(user, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was held upright
    picture(RENT, size=(600, 900)).rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    path, passage = tmp_path / "a.jpg", Passage(0, len(RENT), boxes=((0.1, 0.09, 0.9, 0.13),))
    pages = stored(user, Document("a.jpg", path, "", (Page(1, RENT, True, (passage,)),))).pages
    user.page.pane.show_source(Source("a.jpg", 1, None, RENT))
    box = on_screen(user, pages, Span(0, 0, len(RENT))).toRect()
    user.wait(lambda: pages.is_drawn)
    shown = pages.viewport().grab().toImage()
    line = [shown.pixelColor(x, box.center().y()) for x in range(box.left(), box.right())]
    assert any(pixel.red() > 240 and pixel.blue() < 170 for pixel in line)
    assert sum(pixel.red() < 150 for pixel in line) > 20


def test_what_a_pdfs_attached_file_says_is_shown_in_the_text(user, tmp_path):
    fee, document = "The fee is 900 euros.", read_here(write_pdf(tmp_path / "a.pdf", [RENT]))
    passage = Passage(0, len(fee), boxes=((0.1, 0.1, 0.9, 0.2),))
    attached = Page(None, fee, passages=(passage,), marks=(Mark("attachment", title="b.pdf"),))
    viewer = stored(user, replace(document, pages=(*document.pages, attached)))
    viewer.find_bar.field.setText("900")
    user.wait(lambda: marked(viewer.text) == ["900"])
    assert user.sees("attached to the PDF")
    sources = [Source("a.pdf", 1, None, RENT), Source("a.pdf", None, None, fee)]
    user.page.pane.show_source(sources[0], sources)
    assert viewer.pages.isVisible() and "attached to the PDF" not in user.words()
    user.click("Next source (F8)")
    user.wait(lambda: viewer.text.isVisible() and fee in marked(viewer.text))


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_word_is_placed_where_its_ink_is_however_the_page_is_turned(tmp_path, rotation):
    def draw(canvas):
        line = canvas.beginText(72, 600)
        for word, shade in (("The rent and the ", 0.9), ("deposit", 0), (" again", 0.9)):
            line.setFillGray(shade)
            line.textOut(word)
        canvas.drawText(line)

    path = draw_pdf(tmp_path / "turned.pdf", draw, rotation=rotation)
    (page,) = read_here(path).pages
    start = page.text.index("deposit")
    with pypdfium2.PdfDocument(path) as pdf:
        (box,) = line_boxes(place_letters(pdf[0], page)[start : start + 7])
        picture = pdf[0].render(scale=2, grayscale=True).to_pil()
    ink = picture.point(lambda shade: 255 * (shade < 128)).getbbox()
    sides = [edge / size for edge, size in zip(ink, picture.size * 2, strict=True)]
    assert box == pytest.approx(sides, abs=0.008)


def test_on_a_scan_a_paragraph_is_selected_whole(tmp_path):
    boxes = (0.1, 0.1, 0.9, 0.2), (0.1, 0.3, 0.9, 0.4)
    passages = Passage(0, 7, boxes=boxes[:1]), Passage(8, 18, boxes=boxes[1:])
    with pypdfium2.PdfDocument(draw_pdf(tmp_path / "blank.pdf", [])) as pdf:
        letters = place_letters(pdf[0], Page(1, "One two\nThree four", True, passages))
    assert nearest_letter(letters, 0.5, 0.35) == (8, 18)
    assert line_boxes(letters[8:13]) == [boxes[1]]


@pytest.mark.parametrize(
    "wanted, text, count",
    [
        ("late  payment", "Late\npayment, late payment", 2),
        ('"Buyer"', "the “Buyer”", 1),
        ("2020-21", "2020–21", 1),
        ("MÜLLER", "Müller", 1),
        ("[a]^\\", "a [a]^\\", 1),
        ("  ", "a  b", 0),
    ],
)
def test_find_takes_words_as_they_are_typed(wanted, text, count):
    assert len(list(find_all([text], wanted))) == count


def test_an_endless_line_is_shown_whole_in_paragraphs_that_can_be_laid_out(tmp_path):
    document = Document("a.txt", tmp_path, "", (Page(None, "字" * 100_000),))
    shown = "".join(piece.text for piece in cut_into_pieces(document))
    assert shown.count("字") == 100_000 and max(map(len, shown.split("\n"))) <= 20_000


def test_in_the_dark_the_file_dialogs_buttons_are_light(launch, paths):
    install_tiny(paths)
    user = launch(theme="dark")
    user.menu("Add documents…")
    tools = user.all(QToolButton, user.dialog())
    assert len(tools) == 6
    for tool in tools:
        icon = tool.icon().pixmap(32).toImage()
        pixels = [icon.pixelColor(x, y) for x in range(icon.width()) for y in range(icon.height())]
        assert min(pixel.lightness() for pixel in pixels if pixel.alpha() > 200) > 150


def test_no_label_in_the_composer_is_cut_off_as_the_window_narrows(user, tmp_path):
    (path := tmp_path / "a.txt").write_text(RENT)
    opened(user, path)
    user.sees("used", composer := user.page.composer)

    def all_fit():
        for label in user.all(QLabel, composer):
            assert label.fontMetrics().horizontalAdvance(label.text()) <= label.width()
        for control in user.named("Add documents", composer) + user.named("Type of answer"):
            assert control.width() >= control.sizeHint().width()

    for width in (1280, 1000, 780):
        user.window.resize(width, 560)
        user.qtbot.wait(50)
        user.qtbot.waitUntil(all_fit)  # a layout follows a changed label one pass later
    assert not user.window.sidebar.isVisible()
