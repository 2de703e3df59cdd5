"""What users, documents and models write stays text."""

import pypdfium2 as pdfium
import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QColor, QDesktopServices, QImage, QTextDocument
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from earmark.gui.printing import print_pdf
from earmark.gui.widgets.markdown_view import MarkdownView

RICH = (
    "# Terms\n\nThe **rent** is due.\nSoon.\n\n- one\n- two\n\n  more\n\n1. first\n\n2. second\n\n"
    "| Item | Fee |\n|---|---|\n| Setup | 500 |\n\n```python\ndef f():\n\n    return 1\n```\n\n"
    "> Quoted\n\nTitle\n---\n\nThe end 𠮷."
)


@pytest.fixture
def prose(qtbot):
    def make():
        qtbot.addWidget(made := MarkdownView("Reply"))
        return made

    return make


def blocks(prose):
    block, found = prose.document().begin(), []
    while block.isValid():
        if block.text():
            found.append(
                (block.text(), block.blockFormat().headingLevel(), block.textList() is not None)
            )
        block = block.next()
    return found


def red_picture(folder):
    image = QImage(60, 60, QImage.Format.Format_RGB32)
    image.fill(QColor("red"))
    image.save(str(folder / "red.png"))
    return folder / "red.png"


@pytest.mark.parametrize("text", ["Fee $5,000, cap $12,000", "<Buyer> pays if x<5 and y>2"])
def test_money_and_angle_brackets_are_shown_and_copied_unchanged(user, script, text):
    script.replies = [text]
    turn = user.ask(text)
    assert user.transcript() == [(text, text)]
    user.click("Copy", turn)
    assert QApplication.clipboard().text() == text


def test_a_reply_streamed_letter_by_letter_looks_like_the_whole(prose):
    streamed, whole = prose(), prose()
    for length in range(1, len(RICH) + 1):
        streamed.grow_markdown(RICH[:length])
    whole.show_markdown(RICH)
    assert blocks(streamed) == blocks(whole)


def test_tables_are_tables_and_code_is_coloured(prose, qtbot):
    reply = prose()
    reply.show_markdown(RICH)
    assert reply.document().find("Setup").currentTable().columns() == 2

    def ink(word):
        return reply.document().find(word).charFormat().foreground()

    qtbot.waitUntil(lambda: ink("def") != ink("due"))


def test_an_unsupported_figure_is_marked_but_not_inside_another(prose):
    reply = prose()
    reply.show_markdown(
        "𠮷 pays **50** of 150 or 50,000, “on *first*\ndemand”.", ["50", "on *first* demand"]
    )
    marked = [mark.cursor.selectedText().split() for mark in reply.extraSelections()]
    assert marked == [["50"], ["on", "first", "demand"]]


def test_images_in_a_reply_load_nothing(user, script, tmp_path):
    address = red_picture(tmp_path).as_uri()
    script.replies = [f'![a]({address}) <img src="{address}">']
    reply = user.ask("Q").reply
    assert "\ufffc" not in reply.toPlainText() and "<img" in reply.toPlainText()
    loaded = reply.document().resource(QTextDocument.ResourceType.ImageResource, QUrl(address))
    assert loaded.width() == 1


def test_a_pdf_is_printed_with_no_display_and_no_file_read(tmp_path, monkeypatch):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    page = f'<p>Fee £500</p><img src="{red_picture(tmp_path)}" width="60" height="60">'
    printed = pdfium.PdfDocument(print_pdf(page))[0]
    assert "Fee £500" in " ".join(printed.get_textpage().get_text_range().split())
    colours = printed.render().to_pil().convert("RGB").getcolors(100_000)
    assert not any(red > 200 and green < 60 for _, (red, green, _blue) in colours)


def test_a_link_opens_only_after_its_address_is_confirmed(user, script, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    script.replies = ["[the court](https://example.org/?secret=1)"]
    reply = user.ask("Q").reply
    for answer, expected in (("Cancel", []), ("Open", ["https://example.org/?secret=1"])):
        place = reply.cursorRect(reply.document().find("the")).center()
        user.qtbot.mouseClick(reply.viewport(), Qt.MouseButton.LeftButton, pos=place)
        assert user.field("Address").toPlainText() == "https://example.org/?secret=1"
        assert not opened
        user.click(answer, user.dialog())
        assert opened == expected


def test_a_link_to_another_program_cannot_be_opened(user):
    user.ask("Q").reply.anchorClicked.emit(QUrl("ms-word:ofe|u|x"))
    assert user.sees("only web and email links")
    assert not user.named("Open")


def test_markup_in_names_is_text_in_every_label_and_tooltip(user, tmp_path):
    name = "A&amp;B.txt"
    (tmp_path / name).write_text("The <b>fee</b> is 500 pounds.")
    user.drop(tmp_path / name)
    user.ask("<b>fee</b>")
    user.click(name)
    user.click(f"Remove {name}")
    assert name in user.words(user.dialog())
    ours = [label for label in user.all(QLabel) if label.text()]
    assert {label.textFormat() for label in ours} == {Qt.TextFormat.PlainText}
    user.wait(lambda: user.chats() == ["<b>fee</b>"])
    tips = [each.toolTip() for each in user.all(QWidget)]
    tips.append(user.window.sidebar.list.item(1).toolTip())
    assert any("A&amp;amp;B" in tip for tip in tips)
    assert not any("<b>" in tip for tip in tips)
