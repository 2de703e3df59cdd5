"""Comparing two versions, and the files that a comparison is exported as."""

import random
import zipfile

import docx
import pytest
from lxml import etree
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate

import earmark
from earmark.errors import EarmarkError
from earmark.versions import changes

CLAUSES = [
    "Term. The lease begins on 1 March 2024 and runs for five years.",
    'Rent. The tenant (the "Payer") pays $1,200 a month, in advance and without any set-off.',
    "Repairs. The landlord shall repair the roof and the outer walls within ten days of notice.",
    "Pets. One dog may be kept on the premises if the neighbours raise no objection.",
    "Notices. Each notice is sent by registered post to the address that stands on the cover.",
    "Law. The courts of Scotland decide every dispute that arises under this lease.",
]
PARKING = "Parking. Two spaces in the yard are kept free for visitors at weekends."
W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


def numbered(clauses):
    return [f"{number}. {clause}" for number, clause in enumerate(clauses, 1)]


def write(path, paragraphs):
    if path.suffix == ".docx":
        document = docx.Document()
        document.sections[0].header.paragraphs[0].text = "Second draft"
        for paragraph in paragraphs:
            document.add_paragraph(paragraph)
        document.save(path)
    elif path.suffix == ".pdf":

        def furnish(canvas, _):
            canvas.drawString(72, 200, "Shop lease, confidential")
            canvas.drawString(150, 30, f"Page {canvas.getPageNumber()}")

        story = [Paragraph(each, getSampleStyleSheet()["BodyText"]) for each in paragraphs]
        template = SimpleDocTemplate(str(path), pagesize=(340, 230))
        template.build(story, onFirstPage=furnish, onLaterPages=furnish)
    else:
        path.write_text("\n\n".join(paragraphs), encoding="utf-8")
    return path


@pytest.fixture
def compare(tmp_path):
    def compare(old, new, formats=("txt", "txt"), **options):
        paths = (tmp_path / f"old.{formats[0]}", tmp_path / f"new.{formats[1]}")
        return earmark.compare(*map(write, paths, (old, new)), **options)["changes"]

    return compare


@pytest.mark.parametrize("formats", [("txt", "txt"), ("pdf", "docx"), ("docx", "md")])
@pytest.mark.parametrize(
    ("before", "after", "flag"),
    [
        ("1,200", "1,700", "figure"),
        ("ten days", "twenty days", "figure"),
        ("March", "April", "date"),
        ("shall repair", "shall not repair", "negation"),
        ("Scotland", "England", None),
    ],
)
def test_an_edit_is_found_in_its_whole_clause_and_flagged(compare, formats, before, after, flag):
    edited = [clause.replace(before, after) for clause in CLAUSES]
    (change,) = compare(numbered(CLAUSES), numbered(edited), formats)
    clause = next(each for each in numbered(edited) if after in each)
    assert (change["kind"], " ".join(change["new"]["text"].split())) == ("changed", clause)
    assert [edit["flag"] for edit in change["edits"]] == [flag]


def test_added_removed_moved_and_renumbered_are_told_apart(compare):
    new = [CLAUSES[5], CLAUSES[0], CLAUSES[1], CLAUSES[2], CLAUSES[4], PARKING]
    found = compare(numbered(CLAUSES), numbered(new))
    assert [change["kind"] for change in found] == (
        ["moved", "renumbered", "renumbered", "renumbered", "removed", "added"]
    )
    assert (found[4]["new"], found[5]["old"]) == (None, None)
    assert found[4]["old"] == {"text": f"4. {CLAUSES[3]}", "page": None, "section": "4"}


def test_a_clause_that_moved_and_changed_is_changed(compare):
    new = [CLAUSES[5].replace("every", "no"), *CLAUSES[:5]]
    (change,) = compare(CLAUSES, new)
    assert (change["kind"], change["moved"]) == ("changed", True)


def test_a_removed_clause_is_one_change_with_its_items(compare):
    items = ["7. Keys. The tenant returns:", "(a) the key of the door;", "(b) the key of the yard."]
    (change,) = compare([*numbered(CLAUSES), *items], numbered(CLAUSES))
    assert (change["kind"], change["old"]["text"]) == ("removed", "\n\n".join(items))


@pytest.mark.parametrize(
    "restyle",
    [
        lambda text: text.replace(" the ", "\nthe  "),
        lambda text: text.replace('"Payer"', "“Payer”"),
        lambda text: text.replace("set-off", "set-\noff").replace("registered", "regis-\ntered"),
        lambda text: text.replace("five", "ﬁve"),
        lambda text: text.replace("Rent. ", "Rent.\n\n"),
        lambda text: text.replace("outer walls", "outer\n\n- 2 -\n\nwalls"),
    ],
)
def test_layout_and_style_are_no_change(compare, restyle):
    assert compare(numbered(CLAUSES), [restyle(each) for each in numbered(CLAUSES)]) == []


def test_a_paragraph_that_opens_with_another_figure_is_changed_not_renumbered(compare):
    found = compare(
        ["1.5 million shares are issued today."], ["2.5 million shares are issued today."]
    )
    assert [change["kind"] for change in found] == ["changed"]


def test_rows_are_compared_by_their_cells(tmp_path):
    (tmp_path / "a.csv").write_text("Item,Town,Fee\nRoof,Ayr,10\nWall,Oban,20\nDoor,Wick,30\n")
    (tmp_path / "b.csv").write_text("Item;Place;Fee\nRoof;Ayr;10\nWall;Oban;25\nDoor;Wick;30\n")
    found = earmark.compare(tmp_path / "a.csv", tmp_path / "b.csv")["changes"]
    assert [(e["old"], e["new"]) for c in found for e in c["edits"]] == [
        ("Town", "Place"),
        ("20", "25"),
    ]


def resolved(path, *, accept):
    """The paragraphs once every tracked change is accepted, or rejected."""
    body = etree.fromstring(zipfile.ZipFile(path).read("word/document.xml"))
    gone = {W + tag for tag in (("del", "moveFrom") if accept else ("ins", "moveTo"))}
    return [
        " ".join(
            "".join(text for part in p if part.tag not in gone for text in words(part)).split()
        )
        for p in body.iter(W + "p")
        if not any(mark.tag in gone for mark in p.iterfind(f"{W}pPr/{W}rPr/*"))
    ]


def words(element):
    return (text.text or "" for text in element.iter(W + "t", W + "delText"))


@pytest.mark.parametrize("seed", range(12))
def test_accepting_the_tracked_changes_gives_the_new_text_and_rejecting_the_old(
    compare, tmp_path, seed
):
    chance, new = random.Random(seed), [*CLAUSES, PARKING]
    new.pop(chance.randrange(len(new)))
    new.insert(chance.randrange(len(new)), new.pop(chance.randrange(len(new))))
    for place in chance.sample(range(len(new)), 3):
        parts = new[place].split()
        start = chance.randrange(len(parts))
        parts[start : start + chance.randrange(3)] = ["<b>&", "Further"][: chance.randrange(3)]
        new[place] = " ".join(parts)
    compare(numbered(CLAUSES), numbered(new), out=tmp_path / "out.docx")
    assert resolved(tmp_path / "out.docx", accept=True) == numbered(new)
    assert resolved(tmp_path / "out.docx", accept=False) == numbered(CLAUSES)


def test_the_web_page_keeps_text_as_text(compare, tmp_path):
    compare(CLAUSES, [*CLAUSES, "<script>alert(1)</script>"], out=tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page


def test_what_cannot_be_compared_is_refused_with_its_cause(compare, tmp_path, monkeypatch):
    old = write(tmp_path / "a.txt", CLAUSES)
    (tmp_path / "b.pdf").write_bytes(b"%PDF-1.4 and no more")
    for new, cause in (("b.pdf", "b.pdf"), ("none.txt", "no file"), ("", "is a folder")):
        with pytest.raises(EarmarkError, match=cause):
            earmark.compare(old, tmp_path / new)
    with pytest.raises(EarmarkError, match="own files"):
        compare(CLAUSES, CLAUSES, ("txt", "docx"), out=tmp_path / "new.docx")
    assert earmark.compare(old, old)["changes"] == []
    monkeypatch.setattr(changes, "MOST_PARAGRAPHS", 3)
    with pytest.raises(EarmarkError, match="at most 3"):
        earmark.compare(old, old)
