import random
import textwrap

import pypdfium2
import pytest
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table
from tests.documents.fixtures import HEIGHT, draw_pdf, picture, write, write_pdf
from tests.documents.reading import places, read, refusal

from earmark.documents.structure.layout import HYPHEN, mend_hyphens

LEFT = "The tenant shall pay the rent on the first day of each month and keep it up. " * 3
RIGHT = "Any notice under this lease must be given in writing to the other party here. " * 3
ROWS = [["Item", "Hours", "Fee"], ["Setup", "12", "500"], ["Support", "1", "2500"]]
ROWS += [["Travel", "3", "90"]]


def column(x, text):
    return [(x, 120 + 14 * n, line) for n, line in enumerate(textwrap.wrap(text, 42))]


def cells(rows):
    return [
        (72 + 120 * x, 100 + 14 * y, text)
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
        if text
    ]


def test_wrapped_lines_become_paragraphs_on_numbered_pages(tmp_path):
    document = read(write_pdf(tmp_path / "a.pdf", [f"{LEFT}\n{RIGHT}", "", "End"]))
    assert [(page.number, page.text) for page in document.pages] == [
        (1, f"{LEFT.strip()}\n{RIGHT.strip()}"),
        (2, ""),
        (3, "End"),
    ]
    assert document.warnings + document.unread == ()


@pytest.mark.parametrize("order", ["left first", "right first", "line by line"])
def test_columns_are_read_in_order_however_they_were_drawn(tmp_path, order):
    lines = column(72, LEFT) + column(320, RIGHT)
    lines.sort(key=lambda line: {"left first": 0, "right first": -line[0]}.get(order, line[1]))
    title = "A title that is wide enough to stand above both of the columns"
    text = read(draw_pdf(tmp_path / "a.pdf", [*lines, (150, 80, title)])).text
    assert text.split() == f"{title} {LEFT} {RIGHT}".split()


@pytest.mark.parametrize("order", ["by row", "by column", "shuffled"])
def test_table_rows_stay_together_however_they_were_drawn(tmp_path, order):
    drawn = sorted(cells(ROWS)) if order == "by column" else cells(ROWS)
    if order == "shuffled":
        random.Random(1).shuffle(drawn)
    text = read(draw_pdf(tmp_path / "a.pdf", drawn)).text
    assert [line.split("\t") for line in text.split("\n")] == ROWS


def test_a_row_with_an_empty_cell_names_the_headings_of_its_values(tmp_path):
    text = read(draw_pdf(tmp_path / "a.pdf", cells([*ROWS, ["Filing", "", "40"]]))).text
    assert text.endswith("Filing\t\t40 (under: Item, Fee)")


def test_cells_that_wrap_are_read_whole(tmp_path):
    rows = [["Term", "Meaning", "Fee"], [RIGHT[:70], LEFT[:140], "500"], ["Notice", RIGHT, "20"]]
    style = getSampleStyleSheet()["BodyText"]
    table = Table([[Paragraph(text, style) for text in row] for row in rows], [150, 220, 60])
    SimpleDocTemplate(str(tmp_path / "a.pdf")).build([table])
    lines = read(tmp_path / "a.pdf").text.split("\n")
    assert [line.split("\t") for line in lines] == [[text.strip() for text in row] for row in rows]


def test_digits_set_apart_by_letter_spacing_are_separate_cells(tmp_path):
    path = draw_pdf(tmp_path / "a.pdf", lambda c: c.drawString(72, 700, "305", charSpace=40))
    assert read(path).text.split() == ["3", "0", "5"]


def test_clause_numbers_are_places_and_carry_over_a_page_break(tmp_path):
    first = [(72, 100, "12.3"), (110, 100, "Late payment"), (110, 120, "(a) a fee")]
    document = read(draw_pdf(tmp_path / "a.pdf", first, [(110, 72, "(b) interest")]))
    assert places(document) == {
        "12.3 Late payment": "12.3",
        "(a) a fee": "12.3(a)",
        "(b) interest": "12.3(b)",
    }


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("slant", [0, 90, 180, 270])
def test_a_box_frames_its_text_on_the_page_as_displayed(tmp_path, rotation, slant):
    def draw(canvas):
        canvas.setCropBox((20, 40, 600, 700))
        canvas.translate(200, 450)
        canvas.rotate(slant)
        canvas.drawString(0, 0, "Rent is due")
        canvas.drawString(0, -30, "Then interest")

    path = draw_pdf(tmp_path / "a.pdf", draw, rotation=rotation)
    (page,) = read(path).pages
    assert page.text == "Rent is due\nThen interest"
    with pypdfium2.PdfDocument(path) as pdf:
        ink = pdf[0].render().to_pil().convert("L").point(lambda shade: 255 - shade)
    boxes = [box for passage in page.passages for box in passage.boxes]
    for side, pick, scale in zip(range(4), (min, min, max, max), ink.size * 2, strict=True):
        assert pick(box[side] for box in boxes) * scale == pytest.approx(ink.getbbox()[side], abs=5)


def test_form_values_stand_beside_their_labels_and_comments_are_kept(tmp_path):
    def draw(canvas):
        canvas.drawString(72, HEIGHT - 100, "Tenant:")
        canvas.acroForm.textfield(name="a", value="Zoë", x=150, y=HEIGHT - 106, height=20)
        canvas.drawString(72, HEIGHT - 140, "Pets:")
        canvas.acroForm.checkbox(name="b", checked=True, x=150, y=HEIGHT - 146)
        canvas.textAnnotation("Check this", Rect=(300, 300, 320, 320))

    assert read(draw_pdf(tmp_path / "a.pdf", draw)).text == (
        "Tenant:\tZoë\nPets:\t☒\n[Comment: Check this]"
    )


def test_a_large_picture_on_a_page_of_text_gets_a_warning(tmp_path):
    def draw(canvas):
        canvas.drawImage(ImageReader(picture(size=(9, 9))), 72, 72, 400, 300)
        for x, y, line in column(72, LEFT * 2):
            canvas.drawString(x, HEIGHT - y, line)

    document = read(draw_pdf(tmp_path / "a.pdf", draw))
    assert document.warnings == ("Any text in the pictures on page 1 was not read.",)


@pytest.mark.parametrize(
    ("page", "hyphenated", "word"),
    [("", True, "coowner"), ("a co-owner", True, "co-owner"), ("", False, "co-owner")],
)
def test_a_hyphen_at_a_line_end_stays_where_it_belongs_to_the_word(page, hyphenated, word):
    assert mend_hyphens(f"the co{HYPHEN}owner.", page, hyphenated=hyphenated) == f"the {word}."


def test_a_pdf_with_lines_before_it_or_a_needless_password_opens(tmp_path):
    data = write_pdf(tmp_path / "a.pdf", ["Rent"]).read_bytes()
    assert read(write(tmp_path / "b.pdf", b"junk\r\n" + data), "needless").text == "Rent"


def test_a_pdf_that_is_cut_off_in_an_update_is_partly_read(tmp_path):
    data = write_pdf(tmp_path / "a.pdf", ["Rent"]).read_bytes()
    cut = write(tmp_path / "b.pdf", data + b"90 0 obj\n<<>>\nendobj\n91 0 o")
    assert "cut off" in read(cut).unread[0]


def test_a_blank_pdf_is_a_failure(tmp_path):
    assert "holds no text" in refusal(write_pdf(tmp_path / "a.pdf", [""]))


def test_a_power_is_not_read_as_another_digit(tmp_path):
    text = Paragraph(
        "The area is 10<super>6</super> square metres", getSampleStyleSheet()["Normal"]
    )
    SimpleDocTemplate(str(tmp_path / "a.pdf")).build([text])
    assert read(tmp_path / "a.pdf").text == "The area is 10^6 square metres"


def test_a_form_drawn_labels_first_is_read_row_by_row(tmp_path):
    rows = [[f"Name of party {n}:", f"Company number {n} Limited"] for n in range(5)]
    text = read(draw_pdf(tmp_path / "a.pdf", sorted(cells(rows)))).text
    assert [line.split("\t") for line in text.split("\n")] == rows
