from tests.documents.fixtures import write_open_document
from tests.documents.reading import places, read

from earmark.documents.source import TRACKED_CHANGES


def item(text, inner=""):
    return f"<text:list-item><text:p>{text}</text:p>{inner}</text:list-item>"


def test_lists_are_numbered_and_go_on_after_a_break(tmp_path):
    style = (
        '<text:list-style style:name="L">'
        '<text:list-level-style-number text:level="1" style:num-format="1" text:start-value="12"/>'
        '<text:list-level-style-number text:level="2" style:num-format="1"'
        ' text:display-levels="2"/>'
        '<text:list-level-style-number text:level="3" style:num-format="a" style:num-prefix="("'
        ' style:num-suffix=")"/></text:list-style>'
    )
    inner = f"<text:list>{item('Late', f'<text:list>{item(1)}{item(2)}</text:list>')}</text:list>"
    body = (
        f'<text:list text:style-name="L">{item("Rent", inner)}</text:list><text:p>Break</text:p>'
        f'<text:list text:style-name="L" text:continue-numbering="true">{item("Term")}</text:list>'
    )
    document = read(write_open_document(tmp_path / "a.odt", body, automatic=style))
    assert document.text == "12 Rent\n12.1 Late\n12.1(a) 1\n12.1(b) 2\nBreak\n13 Term"
    assert places(document)["12.1(b) 2"] == "12.1(b)"


def test_notes_comments_frames_forms_and_headers_are_kept_and_changes_accepted(tmp_path):
    body = (
        '<form:form><form:text form:id="c" form:current-value="Ann"/></form:form>'
        "<text:tracked-changes><text:changed-region><text:deletion><text:p>30</text:p>"
        "</text:deletion></text:changed-region></text:tracked-changes><text:h>Rent</text:h>"
        "<text:p>In<text:s/>60 days<text:note><text:note-citation>1</text:note-citation>"
        "<text:note-body><text:p>Working days</text:p></text:note-body></text:note>"
        "<office:annotation><dc:creator>Bob</dc:creator><text:p>Why?</text:p></office:annotation>"
        "<draw:frame><draw:text-box><text:p>In a box</text:p></draw:text-box></draw:frame></text:p>"
        '<text:p>Name:<draw:control draw:control="c"/></text:p>'
    )
    header = "<style:header><text:p>Draft</text:p></style:header>"
    document = read(write_open_document(tmp_path / "a.odt", body, styles=header))
    assert places(document) == {
        "Draft": "header",
        "Rent": "Rent",
        "In 60 days[1]": "Rent",
        "[1] Working days": "note 1",
        "[Comment by Bob: Why?]": "Rent",
        "In a box": "Rent",
        "Name: Ann": "Rent",
    }
    assert document.warnings == (TRACKED_CHANGES,)


def test_spanning_cells_keep_the_others_under_their_headings(tmp_path):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, settings=""):
        return f"<table:table-cell {settings}><text:p>{text}</text:p></table:table-cell>"

    rows = (
        row(cell("Item"), cell("Hours"), cell("Fee"))
        + row(cell("Setup", 'table:number-rows-spanned="2"'), cell(12), cell(500))
        + row("<table:covered-table-cell/>", cell(7, 'table:number-columns-repeated="2"'))
    )
    path = write_open_document(tmp_path / "a.odt", f"<table:table>{rows}</table:table>")
    assert read(path).text.endswith("Item: Setup | Hours: 7 | Fee: 7")
