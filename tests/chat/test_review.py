import csv
import json
from dataclasses import replace
from pathlib import Path

import docx
import openpyxl
import pytest
from markdown_it import MarkdownIt

from earmark.answer import prompt
from earmark.documents.document import Batch, Document, Failure, Page, Passage
from earmark.errors import EarmarkError
from earmark.export.review import export_review
from earmark.progress import Progress
from earmark.review.reviews import Reviews, recipe_of
from earmark.review.rows import Row

QUESTIONS = ["What is the rent?", "Who repairs the roof?"]
NORTH = "The rent is $900 a month. The landlord repairs the roof."
SOUTH = "The rent is $750 a month. Quokkas are welcome."
REPLIES = ["It is $900.", "The landlord.", "It is $750, or $5.", "The document does not say."]
AWKWARD = ["A&B <Ltd>", "one | two", "one\ntwo", "=1+1", "@SUM(A1)", "-5", "#N/A", "![x](y) *z*"]


def document(name, text):
    return Document(name, Path(name), text, (Page(3, text, passages=(Passage(0, len(text)),)),))


BATCH = Batch(
    (document("north.pdf", NORTH), document("south.pdf", SOUTH)),
    (Failure("locked.pdf", Path("locked.pdf"), "It needs a password."),),
)


@pytest.fixture
def start(desk):
    def make(replies=REPLIES, *, questions=QUESTIONS, batch=BATCH, each=True, **settings):
        made = desk(replies, **{"grounding": "auto", **settings})
        made.reviews = Reviews(made.controller.store, made.controller.pipeline)
        made.review = made.reviews.create(questions, batch, each=each)
        return made

    return make


def run(desk, **options):
    return list(desk.reviews.run(desk.review, **options))


def table(desk):
    return [(row.document, row.status, row.answer) for row in desk.reviews.rows(desk.review)]


def test_every_file_has_its_rows_and_not_found_is_not_the_same_as_not_read(start):
    desk = start()
    events = run(desk)
    assert table(desk) == [
        ("north.pdf", "answered", "It is $900."),
        ("north.pdf", "answered", "The landlord."),
        ("south.pdf", "answered", "It is $750, or $5."),
        ("south.pdf", "not found", "The document does not say."),
        ("locked.pdf", "not read", ""),
        ("locked.pdf", "not read", ""),
    ]
    rows = desk.reviews.rows(desk.review)
    assert [event for event in events if isinstance(event, Row)] == rows[:4]
    assert (rows[2].sources[0].page, rows[2].unsupported) == (3, ["$5"])
    assert rows[4].note == "It needs a password."
    last = [event for event in events if isinstance(event, Progress)][-1]
    assert (last.done, last.total) == (5, 6) and last.seconds_left


def test_a_file_is_read_once_and_sees_neither_another_file_nor_an_earlier_answer(start):
    desk = start()
    run(desk)
    assert SOUTH in desk.script.prompt
    assert "$900" not in desk.script.prompt and "It is $750" not in desk.script.prompt
    assert desk.reviews.rows(desk.review)[3].reply.tokens.reused > len(SOUTH)


def test_together_each_question_has_one_row_and_so_has_each_unread_file(start):
    desk = start(each=False)
    run(desk)
    assert NORTH in desk.script.prompt and SOUTH in desk.script.prompt
    assert [row[:2] for row in table(desk)] == [
        (None, "answered"),
        (None, "answered"),
        ("locked.pdf", "not read"),
    ]


def test_a_file_that_the_model_was_not_given_is_not_read(start):
    desk = start(batch=Batch((document("long.pdf", NORTH * 100),)), grounding="whole")
    run(desk)
    assert table(desk) == [("long.pdf", "not read", "")] * 2
    assert "too long" in desk.reviews.rows(desk.review)[0].note


def test_a_review_that_is_stopped_in_an_answer_goes_on_after_a_restart(start):
    desk = start([REPLIES[0], "The land", *REPLIES[1:]])
    run(desk, stop=lambda: len(desk.script.prompts) == 2)
    assert [status for _, status, _ in table(desk)[:4]] == ["answered", *["waiting"] * 3]
    desk.launch()
    desk.reviews = Reviews(desk.controller.store, desk.controller.pipeline)
    assert [(r.id, r.done, r.total) for r in desk.reviews.summaries()] == [(desk.review, 3, 6)]
    run(desk)
    assert [answer for *_, answer in table(desk)[:4]] == REPLIES
    assert run(desk) == []


def test_an_edit_is_kept_is_not_asked_over_and_can_be_undone(start):
    desk = start(REPLIES[1:])
    first, second = (row.id for row in desk.reviews.rows(desk.review)[:2])
    desk.reviews.edit(first, "$901")
    run(desk)
    assert desk.reviews.edit(second, "").status == "not found"
    assert desk.reviews.edit(second, None).answer == "The landlord."
    assert table(desk)[0] == ("north.pdf", "answered", "$901")


def test_a_review_leaves_no_chat_in_the_list_and_nothing_once_it_is_deleted(start):
    desk = start()
    run(desk)
    assert [summary.id for summary in desk.store.summaries()] == [desk.id]
    assert desk.store.summaries("rent") == []
    assert list(desk.paths.blocks.glob("*.kv"))
    desk.reviews.delete(desk.review)
    assert desk.reviews.summaries() == list(desk.paths.blocks.glob("*.kv")) == []
    files = [*desk.paths.data.iterdir(), desk.paths.cache / "search.sqlite"]
    for word in (b"uokka", b"repairs"):
        assert [path for path in files if word in path.read_bytes()] == []
    with pytest.raises(EarmarkError, match="no review"):
        run(desk)


@pytest.mark.parametrize(("questions", "batch"), [([" "], BATCH), (QUESTIONS, Batch())])
def test_a_review_needs_a_question_and_a_document(start, questions, batch):
    with pytest.raises(EarmarkError, match="at least one"):
        start(questions=questions, batch=batch)


def test_a_review_stores_no_chat_and_no_turn(start):
    desk = start()
    run(desk)
    with desk.store.database.reading() as db:
        assert [row[0] for row in db.execute("SELECT id FROM chats")] == [desk.id]
        assert db.execute("SELECT * FROM turns").fetchall() == []


def test_a_newer_reader_or_prompt_makes_the_same_job_a_new_review(monkeypatch):
    recipe = recipe_of(QUESTIONS, BATCH, True)
    assert recipe_of(QUESTIONS, BATCH, True) == recipe
    newer = tuple(replace(d, reader_version=d.reader_version + 1) for d in BATCH.documents)
    assert recipe_of(QUESTIONS, replace(BATCH, documents=newer), True) != recipe
    monkeypatch.setattr(prompt, "VERSION", prompt.VERSION + 1)
    assert recipe_of(QUESTIONS, BATCH, True) != recipe


def from_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+"))]
    return [[cell.removeprefix("'") for cell in row] for row in rows], str(rows)


def from_xlsx(path):
    book = openpyxl.load_workbook(path)
    assert {c.data_type for row in book["Review"] for c in row if c.value} == {"s"}
    return list(book["Review"].values), str(list(book["About"].values))


def from_docx(path):
    read = docx.Document(path)
    rows = [[cell.text for cell in row.cells] for row in read.tables[0].rows]
    return rows, " ".join(paragraph.text for paragraph in read.paragraphs)


def from_md(path):
    rows = []
    for token in MarkdownIt().enable("table").parse(path.read_text("utf-8")):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and rows:
            assert all(part.type == "text" or part.content == "<br>" for part in token.children)
            rows[-1].append(
                "".join(p.content if p.type == "text" else "\n" for p in token.children)
            )
    return rows, path.read_text("utf-8")


def from_json(path):
    content = json.loads(path.read_bytes())
    columns = ("document", "question", "status", "answer", "sources")
    return [columns, *([row[name] for name in columns] for row in content["rows"])], str(content)


@pytest.mark.parametrize("read", [from_csv, from_xlsx, from_docx, from_md, from_json])
def test_each_format_reads_back_the_same_and_holds_no_formula(start, tmp_path, read):
    desk = start(["It is $900."], questions=["Rent?", *AWKWARD], each=False)
    for row in desk.reviews.rows(desk.review)[1:-1]:
        desk.reviews.edit(row.id, row.question)
    run(desk)
    out = tmp_path / f"review.{read.__name__.removeprefix('from_')}"
    export_review(desk.reviews, desk.review, out)
    (_, first, *edited, unread), about = read(out)
    assert [(row[1], row[3]) for row in edited] == [(text, text) for text in AWKWARD]
    assert "The rent is $900 a month." in str(first[4]) and "north.pdf" in str(first[4])
    assert (unread[0], unread[2]) == ("locked.pdf", "not read")
    assert "tiny" in about and "It needs a password." in about


def test_an_unfinished_export_says_which_rows_were_not_asked(start, tmp_path):
    desk = start()
    export_review(desk.reviews, desk.review, tmp_path / "out.json")
    row = json.loads((tmp_path / "out.json").read_bytes())["rows"][0]
    assert (row["status"], row["note"]) == ("not read", "The review stopped before this question.")


def test_a_character_that_xml_forbids_does_not_spoil_an_export(start, tmp_path):
    desk = start(questions=["Rent\x07?"])
    for read, name in ((from_xlsx, "out.xlsx"), (from_docx, "out.docx")):
        export_review(desk.reviews, desk.review, tmp_path / name)
        assert read(tmp_path / name)[0][1][1] == "Rent\ufffd?"
