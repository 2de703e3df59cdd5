"""Which passages a question gets, by words alone."""

from pathlib import Path

import pytest
from tests.documents.fixtures import draw_pdf, read_here
from tests.search.test_searcher import entry, finish, numbered

from earmark.search.finder import Finder
from earmark.search.searcher import Entry, Searcher

TERMS = """ARTICLE I. DEFINITIONS

1.1 "Premises" means the warehouse at 4 Dock Road.

1.2 "Goods" means the frozen fish that the customer delivers.

ARTICLE II. STORAGE

2.1 The operator keeps the Premises locked, subject to Section 3.2.

2.2 The customer shall not:

(a) {long}

(b) {long}

(c) bring fireworks onto the site. {long}

ARTICLE III. ACCESS

3.1 Disputes about clause 3.2 go to mediation, as clause 3.2 is often misread.

3.2 An inspector may enter at any hour.

SCHEDULE A

The price of a pallet is nine pounds for a week or any part of one.

SCHEDULE B

Schedule A is reviewed every spring by both of the parties together.
""".format(long="leave vehicles standing in the yard overnight or " * 9 + "block a gate;")


def found(entries, question, earlier=None, searched=True):
    finder = Finder(Searcher(None, Path("no models")), entries, lambda: None)
    return finish(finder.find(question, earlier, {e.name for e in entries if searched}))


def given(text, question, **options):
    return [passage.text for passage in found([entry(text)], question, **options).passages]


@pytest.mark.parametrize(
    ("question", "wanted", "unwanted"),
    [
        ("What does clause 3.2 say?", "inspector", "mediation"),
        ("what is in §3.02", "inspector", "mediation"),
        ("What is in 3.2?", "inspector", "pallet"),
        ("Summarise article 3", "mediation", "locked"),
        ("Summarise Article III", "mediation", "locked"),
        ("What does Schedule A say?", "pallet", "spring"),
        ("Explain section 2.2(c)", "shall not", "locked"),
    ],
)
def test_a_part_that_is_named_is_given_and_not_what_refers_to_it(question, wanted, unwanted):
    passages = given(TERMS, question)
    assert wanted in passages[0] and unwanted not in "".join(passages)


def test_a_question_about_more_than_the_named_part_is_searched_too():
    first, *rest = given(TERMS, "Does clause 3.2 change the price of a pallet?")
    assert "inspector" in first and "nine pounds" in "".join(rest)


def test_a_page_that_is_named_is_given(tmp_path):
    lines = ("See page 3 for the cellar.", "The attic is dry.", "The cellar floods.")
    report = read_here(draw_pdf(tmp_path / "a.pdf", *([(72, 100, line)] for line in lines)))
    passages = found([Entry("key", "a.pdf", lambda: report)], "What does page 3 say?").passages
    assert [(passage.page, passage.text) for passage in passages] == [(3, lines[2])]


@pytest.mark.parametrize("name", ["side-letter.txt", "SIDE-LETTER"])
def test_a_file_that_is_named_is_given_and_not_one_that_mentions_it(name):
    files = [entry("See side-letter.txt.", "note.txt"), entry("Two vans.", "a/side-letter.txt")]
    passages = found(files, f"What does {name} say?", searched=False).passages
    assert [passage.text for passage in passages] == ["Two vans."]


def test_a_whole_identifier_leaves_out_its_look_alikes():
    rows = ("INV-2024-0471, order 0417, is Abel's.", "INV-2023-0417 is Bo's.", "INV-2024-0417: Cy.")
    assert given(numbered(*rows), "Whose is inv-2024-0417?") == [f"3. {rows[2]}"]


def test_an_item_comes_with_its_lead_in():
    item, lead_in = given(TERMS, "Fireworks?")
    assert "fireworks" in item and lead_in == "2.2 The customer shall not:"


def test_a_clause_comes_with_its_definitions_and_what_it_refers_to():
    text = "\n".join(given(TERMS, "Is it locked?"))
    assert "4 Dock Road" in text and "An inspector" in text and "frozen fish" not in text


@pytest.mark.parametrize("searched", [True, False])
def test_each_month_and_per_month_find_the_same(searched):
    rents = numbered(*(f"The monthly rent of flat {n} is {n}00 a month." for n in range(1, 6)))
    each, per = (
        given(rents, f"How much is the rent {word} month?", searched=searched)
        for word in ("each", "per")
    )
    assert each == per != []


def test_a_follow_up_gets_the_last_turns_subject_and_a_new_question_its_own():
    text = numbered(
        "The boiler costs $900.",
        "The gate costs $200.",
        "The garage door costs $300 to replace, fitting included.",
        "Ada Byron signed.",
    )
    earlier = ("Is the garage door broken?", "Yes.")
    assert "garage" in "".join(given(text, "How much does it cost?", earlier=earlier)[:2])
    assert "garage" in given(text, "Why?", earlier=earlier)[0]
    assert given(text, "Who signed?", earlier=earlier) == ["4. Ada Byron signed."]


@pytest.mark.parametrize("question", ["Summarise this", "Summarize the lease", "总结一下这份文件"])
def test_a_summary_with_no_subject_gets_the_opening(question):
    finding = found([entry(TERMS)], question, earlier=("Who pays?", "The tenant."))
    assert finding.openings and finding.passages[0].text.startswith("ARTICLE I.")
    assert not found([entry(TERMS)], "Summarise the disputes").openings
