import datetime
import io
import struct

import pytest
import xlsxwriter
import xlwt
from python_calamine import CalamineWorkbook
from tests.documents.compound import write_compound
from tests.documents.fixtures import write_open_document, write_workbook
from tests.documents.reading import places, read, refusal

from earmark.documents.office import sheet_spread
from earmark.documents.source import PROTECTED, Unreadable

ROWS = [
    ["Item", "Due", "Fee"],
    ["Müller", datetime.date(2024, 2, 1), 500],
    ["Support", "", 0.1 + 0.2],
]


@pytest.fixture
def excel(tmp_path):
    def build(fill, **options):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx", options) as book:
            sheet = book.add_worksheet("Fees")
            sheet.write("A1", "Title")
            fill(sheet)
        return read(tmp_path / "a.xlsx")

    return build


@pytest.mark.parametrize("name", ["a.xlsx", "a.XLS", "a.ods"])
def test_a_sheet_is_the_same_in_every_format(tmp_path, name):
    document = read(write_workbook(tmp_path / name, ROWS))
    assert places(document) == {
        "Sheet: Fees": "Fees",
        "Item | Due | Fee": "Fees, row 1",
        "Item: Müller | Due: 2024-02-01 | Fee: 500": "Fees, row 2",
        "Item: Support | Fee: 0.3": "Fees, row 3",
    }
    assert document.warnings + document.unread == ()


def test_rows_keep_their_numbers_and_a_second_table_has_its_own_headings(tmp_path):
    rows = [[], [], *ROWS, [], ["Name", "Age", "Floor"], ["Ann", 30, 2]]
    found = places(read(write_workbook(tmp_path / "a.xlsx", rows)))
    assert found["Name: Ann | Age: 30 | Floor: 2"] == "Fees, row 8"


def test_formulas_give_their_stored_values_and_mac_dates_are_right(excel):
    def fill(sheet):
        sheet.write_formula("A2", "=SUM(3,4)", value=7)
        sheet.write("A3", datetime.datetime(2021, 1, 1, 9, 30))

    document = excel(fill, date_1904=True, default_date_format="d/m/yy h:mm")
    assert document.text.endswith("\n7\n2021-01-01 09:30:00")


@pytest.mark.parametrize("stored", [0, ""])
def test_a_formula_that_was_never_calculated_is_named_as_unread(excel, stored):
    document = excel(lambda sheet: sheet.write_formula("A2", "=SUM(3,4)", value=stored))
    assert document.unread[0].startswith('1 formula in the sheet "Fees" (never calculated')


def test_an_error_value_is_reported(excel):
    document = excel(lambda sheet: sheet.write_formula("A2", "=1/0", value="#DIV/0!"))
    assert "1 error" in document.warnings[0]


def test_a_merged_label_goes_with_each_of_its_rows(excel):
    def fill(sheet):
        sheet.write_row("A2", ["Region", "Year", "Sales"])
        sheet.merge_range("A3:A4", "North")
        sheet.write_row("B3", [2023, 5])
        sheet.write_row("B4", [2024, 6])

    assert excel(fill).text.endswith("Region: North | Year: 2024 | Sales: 6")


def test_comments_text_boxes_and_headers_are_kept(excel):
    def fill(sheet):
        sheet.write_comment("B2", "Check this")
        sheet.insert_textbox("C3", "In a box")
        sheet.set_header("&L&BR&&D draft&RPage &P")

    assert list(places(excel(fill)).items())[2:] == [
        ("[Comment: (cell B2) Check this]", "Fees, cell B2"),
        ("In a box", "Fees"),
        ("R&D draft", "Fees"),
    ]


def test_a_comment_in_an_ods_is_kept_apart_from_its_cell(tmp_path):
    sheet = (
        '<table:table table:name="Fees"><table:table-row><table:table-cell '
        'office:value-type="string"><office:annotation><text:p>Check</text:p></office:annotation>'
        "<text:p>Rent</text:p></table:table-cell></table:table-row></table:table>"
    )
    document = read(write_open_document(tmp_path / "a.ods", sheet, "spreadsheet"))
    assert document.text == "Sheet: Fees\nRent\n[Comment: (row 1) Check]"


def test_a_stray_cell_in_the_far_corner_is_read(excel):
    document = excel(lambda sheet: sheet.write("XFD1048576", "Stray"))
    assert document.text.endswith("Stray")
    assert "Fees, row 1048576" in places(document).values()


def test_a_sheet_that_is_too_wide_for_calamine_is_refused_with_the_cause(excel, monkeypatch):
    monkeypatch.setattr(sheet_spread, "_SMALL_AREA", 10**12)
    with pytest.raises(Unreadable, match="spreads over too many cells"):
        excel(lambda sheet: sheet.write("XFD1048576", "Stray"))


def test_a_long_whole_number_has_no_exponent(excel):
    assert excel(lambda sheet: sheet.write("A2", 4929123456789010)).text.endswith(
        "4929123456789010"
    )


def test_cells_that_lie_far_apart_keep_their_places_and_looks(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet("Fees")
        sheet.write_row("B3", ["Item", "Hours", "Fee"])
        sheet.write_row("B4", ["Setup", 12, 500])
        sheet.merge_range("B900:F900", "Notes", book.add_format())
        sheet.write("CV12000", 0.075, book.add_format({"num_format": "0.0%"}))
        sheet.write("BA11000", "Old")
        sheet.set_column("BA:BA", None, None, {"hidden": True})
        sheet.write("B500", "Gone")
        sheet.set_row(499, None, None, {"hidden": True})
    closed, _ = sheet_spread.close_up((tmp_path / "a.xlsx").read_bytes())
    cells = CalamineWorkbook.from_filelike(io.BytesIO(closed)).get_sheet_by_index(0)
    assert cells.height * cells.width < 100
    found = {
        section: text.strip("| ") for text, section in places(read(tmp_path / "a.xlsx")).items()
    }
    assert found["Fees, row 12000"] == "7.5%"
    monkeypatch.setattr(sheet_spread, "_SMALL_AREA", 10**9)
    whole = places(read(tmp_path / "a.xlsx"))
    assert found == {section: text.strip("| ") for text, section in whole.items()}


def test_an_old_workbook_with_a_password_is_not_called_damaged(tmp_path):
    records = struct.pack("<4H", 0x809, 4, 0x600, 5) + struct.pack("<3H", 0x2F, 2, 0)
    assert refusal(write_compound(tmp_path / "a.xls", {"Workbook": records})) == PROTECTED


@pytest.mark.parametrize("name", ["a.ods", "a.xls"])
def test_the_other_formats_are_closed_up_too(tmp_path, monkeypatch, name):
    path = tmp_path / name
    if name == "a.xls":
        sheet = (book := xlwt.Workbook()).add_sheet("Fees")
        for row, column, value in ((2, 1, "Item"), (2, 2, "Fee"), (3, 1, 7), (3, 2, 8)):
            sheet.write(row, column, value)
        sheet.write(11999, 99, "Stray")
        book.save(str(path))
    else:
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        gap = '<table:table-cell table:number-columns-repeated="{}"/>'.format
        rows = [(2, gap(100)), (1, gap(1) + cell.format("Item") + cell.format("Fee") + gap(97))]
        rows += [(11996, gap(100)), (1, gap(99) + cell.format("Stray")), (5000, gap(100))]
        row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
        sheet = f'<table:table table:name="Fees">{"".join(row.format(*r) for r in rows)}'
        write_open_document(path, f"{sheet}</table:table>", "spreadsheet")

    def found():
        return {section: text.strip("| ") for text, section in places(read(path)).items()}

    closed, _ = sheet_spread.close_up(path.read_bytes())
    cells = CalamineWorkbook.from_filelike(io.BytesIO(closed)).get_sheet_by_index(0)
    assert cells.height * cells.width < 1000
    assert (closed_up := found())["Fees, row 12000"] == "Stray"
    monkeypatch.setattr(sheet_spread, "_SMALL_AREA", 10**9)
    assert closed_up == found()
