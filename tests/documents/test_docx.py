import pytest
from tests.documents.fixtures import paragraph, run, table, write_docx
from tests.documents.reading import places, read, refusal

from earmark.documents.source import HIDDEN_TEXT, TRACKED_CHANGES

LEVELS = [(12, "decimal", "%1."), (1, "decimal", "%1.%2"), (1, "lowerLetter", "(%3)")]
NUMBERING = (
    '<w:abstractNum w:abstractNumId="7">'
    + "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{style}"/>'
        f'<w:pStyle w:val="Level{depth}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (start, style, text) in enumerate(LEVELS)
    )
    + '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>'
    '<w:num w:numId="2"><w:abstractNumId w:val="7"/>'
    '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>'
)


@pytest.fixture
def word(tmp_path):
    return lambda *body, **parts: read(write_docx(tmp_path / "a.docx", "".join(body), **parts))


def numbered(text, depth, list_id=1, extra=""):
    place = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return paragraph(text, place + extra)


def field(kind, inside=""):
    return f'<w:r><w:fldChar w:fldCharType="{kind}">{inside}</w:fldChar></w:r>'


def test_each_table_value_keeps_its_row_and_heading(word):
    document = word(
        table(
            ["Item", "Hours", "Fee"],
            ["Setup", "12", "500"],
            [("Support", '<w:vMerge w:val="restart"/>'), "1", "2500"],
            [("", "<w:vMerge/>"), "3", "70"],
            [("Travel", '<w:gridSpan w:val="2"/>'), "90"],
            ["Extras", table(["Mon", "2"], ["Tue", "4"]), "60"],
        )
    )
    assert document.text.splitlines() == [
        "Item | Hours | Fee",
        "Item: Setup | Hours: 12 | Fee: 500",
        "Item: Support | Hours: 1 | Fee: 2500",
        "Item: Support | Hours: 3 | Fee: 70",
        "Item / Hours: Travel | Fee: 90",
        "Item: Extras | Hours: [Mon | 2] [Tue | 4] | Fee: 60",
    ]


def test_two_rows_of_headings_are_joined_and_a_merged_amount_is_said_once(word):
    document = word(
        table(
            ["", ("2024", '<w:gridSpan w:val="2"/>')],
            ["", "Q1", "Q2"],
            ["North", "5", ("600", '<w:vMerge w:val="restart"/>')],
            ["South", "7", ("", "<w:vMerge/>")],
        )
    )
    assert document.text.splitlines()[2:] == [
        "North | 2024 Q1: 5 | 2024 Q2: 600",
        "South | 2024 Q1: 7 | 2024 Q2: (merged with above)",
    ]


def test_tracked_changes_are_read_as_accepted_with_a_notice(word):
    change = f"<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>{run('60')}</w:ins>"
    moved = f"<w:moveFrom>{run('Moved away')}</w:moveFrom>"
    gone = f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc>{paragraph('Row')}</w:tc></w:tr></w:tbl>"
    document = word(paragraph(run("Within ") + change + run(" days")), paragraph(moved), gone)
    assert (document.text, document.warnings) == ("Within 60 days", (TRACKED_CHANGES,))


def test_an_automatic_clause_number_is_in_the_text_and_the_citation(word):
    document = word(
        numbered("Rent", 0),
        *(numbered(text, 1) for text in ("Amount", "Date")),
        numbered(f"<w:del>{run('Struck out')}</w:del>", 1, extra="<w:rPr><w:del/></w:rPr>"),
        numbered("Late payment", 1),
        *(numbered(text, 2) for text in ("a fee", "interest")),
        numbered("Review", 1),
        numbered("yearly", 2),
        numbered("Schedule", 0, list_id=2),
        numbering=NUMBERING,
    )
    assert list(places(document).items())[3:] == [
        ("12.3 Late payment", "12.3"),
        ("12.3(a) a fee", "12.3(a)"),
        ("12.3(b) interest", "12.3(b)"),
        ("12.4 Review", "12.4"),
        ("12.4(a) yearly", "12.4(a)"),
        ("1. Schedule", "1"),
    ]


def test_numbers_and_headings_come_through_styles(word):
    styles = (
        '<w:style w:styleId="Level0"><w:name w:val="heading 1"/>'
        '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        '<w:style w:styleId="Level1"><w:basedOn w:val="Level0"/>'
        '<w:pPr><w:outlineLvl w:val="9"/></w:pPr></w:style>'
    )
    document = word(
        paragraph("Rent", '<w:pStyle w:val="Level0"/>'),
        paragraph("In general"),
        paragraph("Amount", '<w:pStyle w:val="Level1"/>'),
        styles=styles,
        numbering=NUMBERING,
    )
    assert list(places(document).values()) == ["12. Rent", "12. Rent", "12.1"]


def test_notes_comments_text_boxes_and_margins_are_kept_once(word):
    box = f"<w:txbxContent>{paragraph('In a box')}</w:txbxContent>"
    anchors = (
        '<w:r><w:footnoteReference w:id="5"/><w:endnoteReference w:id="5"/>'
        f'<w:commentReference w:id="0"/><mc:AlternateContent><mc:Choice>{box}</mc:Choice>'
        f"<mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r>"
    )
    section = '<w:headerReference r:id="header"/><w:footerReference r:id="footer"/>'
    document = word(
        paragraph(run("Rent") + anchors),
        f"<w:sectPr>{section}</w:sectPr>" * 2,
        footnotes=f'<w:footnote w:id="5">{paragraph("Net of tax")}</w:footnote>',
        endnotes=f'<w:endnote w:id="5">{paragraph("See annex")}</w:endnote>',
        comments=f'<w:comment w:id="0" w:author="Ann">{paragraph("Too high")}</w:comment>',
        header=paragraph("Draft"),
        footer=paragraph("Page 1 of 9") + paragraph("Ref 2024/7"),
    )
    assert document.text.splitlines() == [
        "Draft",
        "Rent[1][i]",
        "[1] Net of tax",
        "[i] See annex",
        "[Comment by Ann: Too high]",
        "In a box",
        "Ref 2024/7",
    ]


def test_form_values_and_field_results_are_read_but_not_field_codes(word):
    ticked = "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>"
    choice = (
        '<w:ffData><w:ddList><w:result w:val="1"/><w:listEntry w:val="No"/>'
        '<w:listEntry w:val="Yes"/></w:ddList></w:ffData>'
    )
    document = word(
        paragraph(field("begin", ticked) + field("end") + field("begin", choice) + field("end")),
        paragraph(field("begin") + run("REF x") + field("separate") + run("7") + field("end")),
        f"<w:sdt><w:sdtContent>{paragraph('Ann')}</w:sdtContent></w:sdt>",
    )
    assert document.text == "☒Yes\n7\nAnn"


def test_powers_and_fractions_do_not_turn_into_other_numbers(word):
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    power = run("10") + run("6", '<w:vertAlign w:val="superscript"/>')
    assert word(paragraph(power), paragraph(half)).text == "10^6\n(1)/(2)"


def test_what_is_left_out_is_said(word, tmp_path):
    photo = paragraph("<w:r><w:pic/></w:r>")
    document = word(paragraph(run("Seen") + run("Unseen", "<w:vanish/>")), photo)
    assert document.text == "Seen"
    assert document.warnings[0] == HIDDEN_TEXT
    assert "1 picture" in document.warnings[1]
    assert "only pictures" in refusal(write_docx(tmp_path / "b.docx", photo))


def test_an_inserted_file_is_read_in_its_place(word):
    document = word(paragraph("Before"), '<w:altChunk r:id="aFChunk"/>', aFChunk="Inserted")
    assert "Inserted" in document.text.removeprefix("Before\n")


def test_a_sub_list_that_is_a_list_of_its_own_still_follows_its_clause(word):
    other = NUMBERING.replace('"7"', '"8"').replace('numId="', 'numId="9')
    body = numbered("Rent", 0), numbered("Late", 1), numbered("a fee", 2, list_id=91)
    assert word(*body, numbering=NUMBERING + other).text.endswith("12.1(a) a fee")


def test_text_that_is_struck_through_by_hand_is_marked(word):
    struck = run("3", "<w:strike/>") + run("0", "<w:strike/>")
    assert word(paragraph(struck + run("60"))).text == "~~30~~60"
