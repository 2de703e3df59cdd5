"""Tables as cells, from every reader that knows them."""

import pytest
from tests.documents import fixtures
from tests.documents.fixtures import draw_pdf, paragraph, table, write, write_docx
from tests.documents.reading import read

HEADER = ("Item", "Hours", "Fee")
ROWS = (("Setup", "12", "500"), ("Support", "1", "2500"), ("Travel", "", "90"))
GRID = (HEADER, *ROWS)


def joined(row_form, cell_form, rows=GRID):
    return "".join(row_form % "".join(cell_form % cell for cell in row) for row in rows)


def drawn(rows, top=100):
    return [
        (72 + 120 * x, top + 24 * y, cell)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
        if cell
    ]


def write_mail(path):
    data = WRITERS["a.csv"](path.with_suffix(".csv")).read_bytes()
    return write(path, fixtures.message(attachments=[("a.csv", data)]).as_bytes())


ODT_CELL = "<table:table-cell><text:p>%s</text:p></table:table-cell>"
ODT_ROWS = joined("<table:table-row>%s</table:table-row>", ODT_CELL)
WRITERS = {
    "a.csv": lambda path: write(path, "\n".join(map(";".join, GRID))),
    "a.md": lambda path: write(path, joined("|%s\n", "%s|", (HEADER, "---", *ROWS))),
    "a.html": lambda path: write(path, f"<table>{joined('<tr>%s', '<td>%s')}</table>"),
    "a.rtf": lambda path: write(path, r"{\rtf1 " + joined(r"\intbl %s\row ", r"%s\cell ") + "}"),
    "a.docx": lambda path: write_docx(path, table(*GRID)),
    "a.odt": lambda path: fixtures.write_open_document(
        path, f"<table:table>{ODT_ROWS}</table:table>"
    ),
    "a.xlsx": lambda path: fixtures.write_workbook(path, GRID),
    "a.pdf": lambda path: draw_pdf(path, drawn(GRID)),
    "a.eml": write_mail,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_has_the_same_cells_in_every_format(tmp_path, name):
    document = read(WRITERS[name](tmp_path / name))
    (found,) = document.tables
    assert (found.header, found.rows) == (HEADER, ROWS)
    assert found.sheet == ("Fees" if name == "a.xlsx" else None)
    (page,) = document.pages
    starts = [page.text[page.passages[number].start :] for number in found.passages]
    assert [text.removeprefix("Item: ")[:5] for text in starts] == ["Setup", "Suppo", "Trave"]


def test_a_slide_has_its_table(tmp_path):
    (found,) = read(fixtures.write_pptx(tmp_path / "a.pptx")).tables
    assert (found.page, found.header, found.rows) == (1, HEADER, ROWS[:1])


@pytest.mark.parametrize("repeated", [True, False])
def test_a_pdf_table_runs_on_over_a_page_break_without_its_footer(tmp_path, repeated):
    first = [*drawn(GRID[:3]), (72, 785, "Fees of Alder"), (480, 785, "Sheet one")]
    second = drawn([HEADER] * repeated + [("Keys", "2", "40")])
    (found,) = read(draw_pdf(tmp_path / "a.pdf", first, second)).tables
    assert (found.header, found.rows) == (HEADER, (*ROWS[:2], ("Keys", "2", "40")))


def test_new_headings_start_a_table_and_a_title_is_its_caption(tmp_path):
    text = "Fees, 2024\n\nItem;Hours;Fee\nSetup;12;500\nExtras\n\nStaff\nName;Age;Pay\nAnn;30;900\n"
    found = [(t.caption, t.header, t.rows) for t in read(write(tmp_path / "a.csv", text)).tables]
    assert found == [
        ("Fees, 2024", HEADER, (ROWS[0], ("Extras", "", ""))),
        ("Staff", ("Name", "Age", "Pay"), (("Ann", "30", "900"),)),
    ]


def test_a_caption_is_marked_or_stands_above_the_table(tmp_path):
    page = write(tmp_path / "a.html", "<table><caption>Fees</caption><tr><td>Keys<td>5</table>")
    word = write_docx(tmp_path / "a.docx", paragraph("Table 2: Fees") + table(*GRID))
    assert [read(path).tables[0].caption for path in (page, word)] == ["Fees", "Table 2: Fees"]


def test_headings_are_whole_and_a_merged_amount_stands_once(tmp_path):
    long = "Fees that were invoiced and not yet paid at the end of 2024"
    rows = [
        ["", (long, '<w:gridSpan w:val="2"/>')],
        ["", "Q1", "Q2"],
        ["North", "5", ("600", '<w:vMerge w:val="restart"/>')],
        ["South", "7", ("", "<w:vMerge/>")],
    ]
    (found,) = read(write_docx(tmp_path / "a.docx", table(*rows))).tables
    assert found.header == ("", f"{long} Q1", f"{long} Q2")
    assert found.rows == (("North", "5", "600"), ("South", "7", ""))


def test_a_table_without_headings_has_rows_of_one_width(tmp_path):
    (found,) = read(write(tmp_path / "a.csv", "Setup,12,500\nKeys,2")).tables
    assert (found.header, found.rows) == ((), (ROWS[0], ("Keys", "2", "")))


def test_clauses_that_are_set_in_a_table_are_in_the_outline(tmp_path):
    duty = "The tenant shall keep the whole of the unit in good repair throughout the term."
    document = read(write_docx(tmp_path / "a.docx", table(["4.1", duty], ["4.2", duty])))
    assert [node.number for node in document.outline.children] == ["4.1", "4.2"]
