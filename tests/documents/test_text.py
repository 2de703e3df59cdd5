"""Plain text, Markdown and CSV."""

import codecs
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.documents.fixtures import message, write
from tests.documents.reading import places, read, refusal

from earmark.documents.structure.pages import LONGEST_PASSAGE
from earmark.documents.text.decoding import decode

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
ROWS = [["Item", "Hours", "Fee"], ["Müller; setup, day 1", "12", "1,5"], ['A "B"\nC', "", "2500"]]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, end):
    document = read(write(tmp_path / "a.TXT", f"Fee: £500, Müller{end}Paid{end}".encode(encoding)))
    assert (document.text, document.warnings) == ("Fee: £500, Müller\nPaid", ())


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("Fee: £500, Müller", "utf-16-le utf-16-be"),
        ("Größe: 5 m², „Tür“ – 12 €", "cp1252"),
        ("Арендатор обязан платить аренду каждый месяц.", "cp1251 koi8-r utf-16-le utf-16-be"),
        ("Najemca zobowiązuje się płacić czynsz do piątego dnia miesiąca.", "cp1250"),
        ("Dziękuję za umowę.", "cp1250"),
        ("The tenant’s rent is £500 a month, and is due in advance.", "cp1252"),
        ("Nájemce je povinen platit nájemné každý měsíc předem.", "cp1250"),
        ("Kiracı her ayın başında kirayı ödemekle yükümlüdür.", "cp1254"),
        ("Ο ενοικιαστής πληρώνει το ενοίκιο κάθε μήνα.", "cp1253"),
        ("賃借人は毎月末日までに家賃を支払うものとする。", "cp932 euc-jp iso2022-jp"),
        ("承租人应当在每月月底之前支付租金，不得拖延。", "gb18030"),
        ("承租人應當在每月月底之前支付租金，不得拖延。", "big5"),
        ("임차인은 매월 말일까지 임대료를 지급하여야 한다.", "cp949"),
    ],
)
def test_common_encodings_are_detected(text, encodings):
    for encoding in encodings.split():
        assert decode(text.encode(encoding)).text == text, encoding


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (text, text.encode(encoding))
        for text, encoding in [
            ("Fee: £500, Müller", "cp1252"),
            ("Najemca zobowiązuje się płacić czynsz do piątego dnia miesiąca.", "iso8859-2"),
            ("Plain words.\n" * 30_000 + "Арендатор обязан платить аренду.", "cp1251"),
        ]
    ]
    + [("Müller, Zoë, café \ufffd", "Müller, Zoë, café ".encode() + b"\xff")],
    ids=["two accents", "a rare encoding", "after a long run of ASCII", "one damaged byte"],
)
def test_text_that_is_hard_to_tell_is_right_or_comes_with_a_warning(text, data):
    decoded = decode(data)
    assert decoded.text == text or "The encoding was guessed" in decoded.warnings[0]


def test_an_unsure_guess_gives_a_warning_even_when_it_is_right(tmp_path):
    document = read(write(tmp_path / "a.txt", "Dziękuję za umowę.".encode("cp1250")))
    assert document.text == "Dziękuję za umowę."
    assert "guessed as cp1250" in document.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_unmarked_utf16_without_a_latin_letter_is_refused_and_not_misread(tmp_path, encoding):
    data = "承租人应当在每月月底之前支付租金，不得拖延。".encode(encoding)
    assert "save it as PDF, .docx or plain text" in refusal(write(tmp_path / "a.txt", data))


def test_a_damaged_character_is_reported():
    decoded = decode("café au lait".encode("utf-16")[:-1])
    assert decoded.text == "café au lai\ufffd"
    assert "not valid utf-16" in decoded.warnings[0]


@pytest.mark.parametrize(
    ("text", "encoding", "declared"),
    [
        ("do piątego dnia", "iso8859-2", "ISO-8859-2"),
        ("It’s £5", "cp1252", "iso-8859-1"),
        ("Grüße", "utf-8", "iso-8859-1"),
        ("Rent", "ascii", "x-unknown"),
    ],
)
def test_mail_is_read_by_its_declared_encoding_unless_the_bytes_show_another(
    tmp_path, text, encoding, declared
):
    mail = message()
    mail.set_content(text.encode(encoding), "text", "plain", params={"charset": declared})
    document = read(write(tmp_path / "a.eml", mail.as_bytes()))
    assert (document.text.splitlines()[-1], document.warnings) == (text, ())


def test_a_log_loses_its_colours_and_keeps_its_text(tmp_path):
    assert read(write(tmp_path / "a.log", "\x1b[31mFailed\x1b[0m twice")).text == "Failed twice"


@given(st.text(st.characters(categories=["L", "N", "P", "S"])))
def test_any_marked_unicode_comes_back_unchanged(text):
    assert decode(codecs.BOM_UTF16_BE + text.encode("utf-16-be")).text == text
    assert decode(text.encode()).text == text


def test_source_code_keeps_its_indentation_and_markup(tmp_path):
    code = "<div>\n    if x < 5:\n\n\treturn List<String>"
    assert read(write(tmp_path / "a.jsx", code)).text == code


def test_typed_clause_numbers_become_places(tmp_path):
    text = "12.3 Rent\n(a) monthly\n(b) in advance\n(i) by transfer\n(c) in full\n\n2.5 million"
    sections = list(places(read(write(tmp_path / "a.txt", text))).values())
    assert sections == ["12.3", "12.3(a)", "12.3(b)", "12.3(b)(i)", "12.3(c)", "12.3"]


@pytest.mark.parametrize(
    ("before", "place"),
    [
        (["5. Rent", "It is due monthly.", "6. Early ending"], "6"),
        (["1. Who is bound"], "1"),
        (["5. Reserved", "6. Early Ending"], "6"),
        (["Bring these:", "1. Proof of address", "2. Two months of rent"], None),
        (["5. Rent", "It is due monthly.", "6. The tenant signs here."], None),
    ],
)
def test_a_numbered_title_covers_the_text_under_it_and_an_item_does_not(tmp_path, before, place):
    text = "\n\n".join([*before, "Notice is in writing."])
    assert places(read(write(tmp_path / "a.txt", text)))["Notice is in writing."] == place


def test_a_long_paragraph_is_cut_into_passages_at_sentence_ends(tmp_path):
    (page,) = read(write(tmp_path / "a.txt", "The rent is due monthly. " * 400)).pages
    assert all(p.end - p.start <= LONGEST_PASSAGE for p in page.passages)
    assert {page.text[passage.end - 1] for passage in page.passages} == {"."}


def test_markdown_has_headings_as_places_and_rows_with_their_headings(tmp_path):
    text = (
        "# Fees\n\n| Item | Fee |\n|--|--|\n| Setup | 500 | extra |\n\n```\n# no heading\n```\n\n"
        "Terms\n---\n- one\n- two\n\n<p>In &amp; out</p>\n\n[ref]: terms.pdf\n"
    )
    assert places(read(write(tmp_path / "a.md", text))) == {
        "# Fees": "Fees",
        "Item | Fee": "Fees",
        "Item: Setup | Fee: 500 | extra": "Fees",
        "```\n# no heading\n```": "Fees",
        "Terms\n---": "Terms",
        "- one": "Terms",
        "- two": "Terms",
        "In & out": "Terms",
        "[ref]: terms.pdf": "Terms",
    }


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_csv_is_the_same_however_it_was_saved(tmp_path, separator, encoding, quoting):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, quoting=quoting).writerows(ROWS)
    assert places(read(write(tmp_path / "a.CSV", saved.getvalue().encode(encoding)))) == {
        "Item | Hours | Fee": "row 1",
        "Item: Müller; setup, day 1 | Hours: 12 | Fee: 1,5": "row 2",
        'Item: A "B" C | Fee: 2500': "row 3",
    }


@pytest.mark.parametrize("start", ["", "sep=;\n", "Fees, 2024\n\n", "Made by;Ann\n\n"])
def test_headings_are_found_under_a_title(tmp_path, start):
    path = write(tmp_path / "a.csv", start + "Item;Hours;Fee\nSetup;12;500\n\nSupport;1;2500\n")
    assert read(path).text.endswith("Item: Support | Hours: 1 | Fee: 2500")


def test_a_table_saved_as_text_is_a_table_but_prose_is_not(tmp_path):
    table = "Item\tHours\tFee\nSetup\t12\t500\nSupport\t1\t2500\n"
    assert "Hours: 12" in read(write(tmp_path / "a.txt", table)).text
    prose = "Dear Ann, hello\nWell, then\nYours, Bob\nPS, more"
    assert read(write(tmp_path / "a.txt", prose)).text == prose


@pytest.mark.parametrize("text", ["Setup,12,500\nSupport,1,2500", "Name,Ann\nAge,30\nFloor,2"])
def test_a_first_row_of_values_is_not_taken_for_headings(tmp_path, text):
    assert read(write(tmp_path / "a.csv", text)).text == text.replace(",", " | ")


def test_a_stray_quotation_mark_does_not_swallow_later_rows(tmp_path):
    document = read(write(tmp_path / "a.csv", 'Item,Hours,Fee\nSetup,12,"500\nSupport,1,2500\n'))
    assert document.text.endswith("\nItem: Support | Hours: 1 | Fee: 2500")
    assert "quotation marks" in document.warnings[0]
