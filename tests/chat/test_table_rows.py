"""What the model is shown of a PDF's table, when search finds one row of it."""

import pytest
from tests.documents.fixtures import draw_pdf

from earmark.documents.named import read_named

HEADINGS, SETUP, SUPPORT = "Item\tHours\tFee", "Setup\t12\t500", "Support\t1\t2500"
TRAVEL = "Travel\t3\t90"


def quoted(page, *rows):
    return "\n".join([f'<passage source="a.pdf, page {page}">', *rows, "</passage>"])


@pytest.fixture
def shown(desk, tmp_path):
    def ask(question, *pages):
        drawn = [
            [
                (72 + 120 * x, 100 + 24 * y, cell)
                for y, line in enumerate(page)
                for x, cell in enumerate(line.split("\t"))
            ]
            for page in pages
        ]
        made = desk(grounding="passages")
        made.controller.attach(made.id, read_named([draw_pdf(tmp_path / "a.pdf", *drawn)]))
        made.ask(question)
        return made.script.prompt.rpartition("user\n")[2].partition("\n\nQuestion")[0]

    return ask


def test_rows_stand_under_their_headings_which_are_given_once(shown):
    text = shown("Setup and travel?", [HEADINGS, SETUP, SUPPORT, TRAVEL])
    assert text == quoted(1, HEADINGS, SETUP, TRAVEL)


def test_headings_reach_over_a_page_break_and_its_furniture(shown):
    text = shown("Travel?", [HEADINGS, SETUP, SUPPORT, "Page one"], ["Invoice", TRAVEL])
    assert text == f"{quoted(1, HEADINGS)}\n\n{quoted(2, TRAVEL)}"


@pytest.mark.parametrize(
    "page",
    [
        [SETUP, SUPPORT, TRAVEL],
        [HEADINGS, SETUP, SUPPORT, "That is all for this year.", TRAVEL],
        [SETUP, SUPPORT, "Filing\tnone\twaived", TRAVEL],
    ],
    ids=["no headings", "another table's", "a row of words"],
)
def test_a_row_gets_no_headings_that_are_not_its_own(shown, page):
    text = shown("Travel?", page)
    assert TRAVEL in text and text.count("\t") == TRAVEL.count("\t")
