"""Jobs in a chat, on the scripted model."""

import csv
import re

import pytest

from earmark.answer.answer_type import answer_type
from earmark.answer.jobs import requests
from earmark.answer.jobs.work import Work
from earmark.answer.reply import Calculation
from earmark.answer.request import PLAIN, Job
from earmark.errors import EarmarkError
from earmark.export.items import export_items
from earmark.progress import Progress

LEDGER = (
    "Date,Vendor,Amount\n2024-03-05,Alder,1200.50\n2024-03-20,Birch,(200.25)\n2024-04-02,Alder,30\n"
)
TOTAL = " SELECT SUM(amount) FROM ledger WHERE vendor = 'Alder';"


def contract(count, changed=None):
    clauses = (
        f"{n}. Room {n}. The keeper of room{n} {'locks' if n == changed else 'sweeps'} it. "
        + "The floor of it is kept dry and the windows of it are kept shut. " * 3
        for n in range(1, count + 1)
    )
    return "\n\n".join(clause.strip() for clause in clauses)


def summarising(prompt):
    """A model whose summary names the first room that it was shown."""
    return f" It is about {re.search(r'room[0-9]+', prompt)[0]}."


def run(desk, request, **options):
    question, job = request
    return desk.ask(question, job=job, **options)


def test_a_summary_reads_every_part_and_cites_every_fifth(desk):
    desk = desk(a_txt=(text := contract(150)))
    desk.script.model = summarising
    reply = run(desk, requests.summary())
    (covered,) = reply.coverage.documents
    assert (reply.job, covered.read, covered.parts_read) == ("summarise", "whole", covered.parts)
    shown = "".join(map(desk.script.text_of, desk.script.prompts))
    assert all(f"room{n} " in shown for n in range(1, 151))
    assert {5 * source.start // len(text) for source in reply.sources} == set(range(5))
    for citation in reply.citations:
        room = reply.text[citation.start : citation.end].split()[-1].rstrip(".")
        assert room in reply.sources[citation.sources[0] - 1].text
    assert desk.chat.branch[0].reply == reply


def test_a_summary_has_as_many_points_as_were_asked_for(desk):
    desk = desk(a_txt=contract(150))
    desk.script.model = summarising
    reply = desk.ask("Summarise this in three short points", job=Job("summarise", ""))
    assert len(reply.text.splitlines()) == len(reply.citations) == 3


def test_a_second_job_and_a_changed_file_cost_only_what_is_new(desk):
    desk = desk(a_txt=contract(150))
    desk.script.model = summarising
    first = run(desk, requests.summary())
    desk.launch()
    again = run(desk, requests.summary())
    assert (again.text, again.tokens.computed) == (first.text, 0)
    desk.add(a_txt=contract(150, changed=70))
    assert 0 < run(desk, requests.summary()).tokens.computed < first.tokens.computed / 4


def test_notes_go_with_the_text_that_they_are_about(desk):
    desk = desk(a_txt=contract(20))
    desk.script.model = summarising
    run(desk, requests.summary())

    def noted():
        with desk.store.database.reading() as db:
            return " ".join(row[0] for row in db.execute("SELECT part FROM notes"))

    desk.add(a_txt=contract(20, changed=7))
    assert "room7 sweeps" not in noted() and "room19 sweeps" in noted()
    desk.controller.detach(desk.id, "a.txt")
    assert noted() == ""


def test_a_stopped_job_says_what_it_did_not_read_and_goes_on_later(desk):
    desk = desk(a_txt=contract(40), b_txt=contract(5))
    desk.script.model = summarising
    stopped = run(desk, requests.summary(), stop=lambda: len(desk.script.prompts) > 3)
    first, second = stopped.coverage.documents
    assert (stopped.finish, first.read, second.read) == ("cancelled", "partly", "none")
    assert 0 < first.parts_read == len(stopped.citations) < first.parts
    assert re.search(r"Not read: from §\d+, “.*…” to the end", first.note)
    desk.launch()
    whole = run(desk, requests.summary())
    assert whole.text.startswith(stopped.text) and "**b.txt**" in whole.text
    assert sum("room1 " in desk.script.text_of(p) for p in desk.script.prompts) == 2


def test_progress_has_the_time_left(desk):
    desk = desk(a_txt=contract(40))
    events = desk.controller.ask(desk.id, "Summarise", job=Job("summarise", ""))
    desk.script.model = summarising
    steps = [e for e in events if isinstance(e, Progress) and e.label == "Summarising"]
    assert steps[1].seconds_left > 0 and steps[-1].done == steps[-1].total


def test_a_named_clause_or_a_subject_narrows_a_summary(desk):
    desk = desk(a_txt=contract(40))
    desk.script.model = summarising
    reply = run(desk, requests.summary("clause 12"))
    assert (reply.text, reply.coverage.documents[0].read) == ("- It is about room12.\n", "partly")
    with pytest.raises(EarmarkError, match="Article 77"):
        run(desk, requests.summary("Article 77"))
    desk.script.model = lambda prompt: (
        summarising(prompt) if "Summarise what" in prompt else "Yes" if "room33" in prompt else "No"
    )
    (source,) = run(desk, requests.summary("sweeping")).sources
    assert 25 < int(source.section) <= 33


def test_a_figure_that_the_part_lacks_is_marked(desk):
    reply = run(desk(" The rent is $900 a month.", a_txt="The rent is $500."), requests.summary())
    assert reply.unsupported == ["$900"]


def test_a_long_table_is_summarised_by_code(desk):
    desk = desk(a_csv="Day,Firm,Fee\n" + "2024-03-05,Alder,1.10\n2024-04-01,Elm,2\n" * 50)
    reply = run(desk, requests.summary())
    assert "100 entries" in reply.text and "adds up to 155." in reply.text
    assert (desk.script.prompts, reply.coverage.documents[0].read) == ([], "whole")


def judging(prompt):
    asked = prompt.rpartition("Task:")[2]
    return "Statement" if "Sentence" not in asked else "Yes" if " due " in asked else "No"


def test_an_extraction_is_verbatim_in_order_and_without_duplicates(desk, tmp_path):
    due = "The report must be with the owner, as it is due by 3 May | at noon."
    fee = "=The fee is due within\nten days of the bill."
    text = f"The roof and door are red. {due}\n\n{fee}\n\nThe walls are white all over. {due}"
    desk = desk(a_txt=text)
    desk.script.model = judging
    reply = run(desk, requests.extraction("deadlines"))
    assert [item.text.split() for item in reply.items] == [due.split(), fee.split()]
    assert [len(item.sources) for item in reply.items] == [2, 1]
    assert len(reply.text.splitlines()) == 4 and "May \\| at" in reply.text
    assert run(desk, requests.extraction("deadlines")).items == reply.items
    export_items(reply, "Deadlines", tmp_path / "out.csv", [])
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["Text", due, "'" + " ".join(fee.split())]


def test_an_item_is_listed_without_the_headings_above_it(desk):
    due = "The rent is due by the first day of each month."
    parts = ["ARTICLE 1 MONEY", "1.1 Rent", due, "ARTICLE 2 WALLS", "The walls are white all over."]
    desk = desk(a_txt="\n\n".join(parts))
    desk.script.model = judging
    assert [item.text for item in run(desk, requests.extraction("deadlines")).items] == [due]


def test_a_result_of_zero_is_a_value(desk):
    desk = desk(" SELECT COUNT(*) FROM ledger WHERE amount > 99999;", ledger_csv=LEDGER)
    question = "How many are above 99999?"
    assert desk.ask(question, job=Job("calculate"), answer_type=answer_type("text")).value == "0"


def test_names_are_listed_once_each(desk):
    desk = desk(
        a_txt="Alder Ltd lets the shop to Ann Lee today.\n\nAlder Ltd keeps the roof in repair."
    )
    desk.script.model = lambda prompt: (
        ("Alder Ltd; Ann Lee" if "lets" in prompt else "Alder Ltd")
        if prompt.endswith("Names:")
        else ("Yes" if "Sentence" in prompt else "Name")
    )
    reply = run(desk, requests.extraction("parties"))
    assert [(i.text, len(i.sources)) for i in reply.items] == [("Alder Ltd", 2), ("Ann Lee", 1)]


def test_the_figure_is_the_querys_result(desk):
    desk = desk(TOTAL, ledger_csv=LEDGER)
    reply = desk.ask("Paid to Alder?", job=Job("calculate"), answer_type=answer_type("number"))
    assert (reply.text, reply.value) == ("1,230.50", 1230.5)
    assert reply.calculation == Calculation(TOTAL.strip(" ;"), 1230.5, 2)
    assert [source.section for source in reply.sources] == ["row 2", "row 4"]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (" SELECT total FROM ledger;", "no such column"),
        (" SELECT amount FROM ledger;", "3 numbers"),
    ],
)
def test_a_query_that_will_not_do_is_sent_back(desk, wrong, cause):
    desk = desk(wrong, TOTAL, ledger_csv=LEDGER)
    reply = desk.ask("Paid to Alder?", job=Job("calculate"), answer_type=answer_type("number"))
    assert reply.value == 1230.5 and cause in desk.script.prompt


@pytest.mark.parametrize(
    ("condition", "may"),
    [
        ("customer = 'Alder'", False),
        ("date = '2024-03-01'", False),
        ("date = '2024-03-05'", True),
        ("date BETWEEN '2024-03-01' AND '2024-03-31' AND vendor != 'O''Neill'", True),
    ],
)
def test_a_query_cannot_make_up_a_column_or_a_day(desk, condition, may):
    desk = desk(f" SELECT SUM(amount) FROM ledger WHERE {condition};", ledger_csv=LEDGER)
    reply = desk.ask("Paid around 5 March?", job=Job("calculate"))
    assert (condition in f"{reply.calculation and reply.calculation.query} {reply.notices}") == may


@pytest.mark.parametrize("queries", [[TOTAL.replace("Alder", "Elm")], [" SELECT 1230.5;"] * 3])
def test_without_a_result_there_is_no_figure(desk, queries):
    reply = desk(*queries, ledger_csv=LEDGER).ask("Paid to Elm?", job=Job("calculate"))
    assert reply.status == "not found" and not re.search(r"\d", reply.text)


TERMS = "The rent was $1,250 in the first year. It rose to $1,400 later on.\n\n"
TERMS += "It began on 31 January 2024."


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("was $1,250; rose to $1,400\nFormula: (1400 - 1250) / 1250 * 100\nUnit: %", "12%"),
        ("It began on 31 January 2024.\nFormula: 2024-01-31 + 1 month\nUnit: none", "2024-02-29"),
    ],
)
def test_a_formula_on_the_text_is_worked_out_by_code(desk, written, text):
    reply = desk(written, a_txt=TERMS).ask("How much?", job=Job("calculate"))
    assert (reply.text, reply.calculation.query) == (text, written.split("\n")[1][9:])
    assert len(reply.sources) == written.count(";") + 1


def test_a_formula_cannot_use_a_figure_that_the_text_lacks(desk):
    desk = desk("rose to $1,400\nFormula: 1400 - 777\nUnit: none", a_txt=TERMS)
    assert "777" not in str(desk.ask("How much?", job=Job("calculate")).calculation)


@pytest.mark.parametrize("written", ["none", "rose to $1,400\nFormula: 1400 / 100\nUnit: %"])
def test_without_two_figures_the_answer_is_plain(desk, written):
    reply = desk(written, "It is red.", a_txt=TERMS).ask("The roof?", job=Job("calculate"))
    assert (reply.text, reply.job) == ("It is red.", None)


def test_the_model_chooses_the_job_without_seeing_a_document(desk, chooses_jobs):
    desk = desk(old_txt=contract(4), new_txt=contract(4, changed=3))
    desk.script.choices = ["Diff"]
    reply = desk.ask("Was ist neu?")
    assert reply.job == "compare" and "~~sweeps~~ **locks**" in reply.text
    assert [source.document for source in reply.sources] == ["old.txt", "new.txt"]
    assert "room" not in desk.script.text_of(desk.script.choice_prompts[0])
    assert desk.ask("Was ist neu?", job=PLAIN).job is None and len(desk.script.choice_prompts) == 1


def test_a_long_job_starts_only_if_it_is_likelier_than_a_plain_answer(
    desk, chooses_jobs, monkeypatch
):
    monkeypatch.setattr(Work, "weigh", lambda *_: [0.45, 0.15, 0.35, 0, 0.05])
    reply = desk("Twice.", a_txt=contract(4)).ask("How many times is the room swept?")
    assert (reply.text, reply.job) == ("Twice.", None)


def test_the_chance_of_a_comparison_does_not_hide_another_job_for_one_file(
    desk, chooses_jobs, monkeypatch
):
    monkeypatch.setattr(Work, "weigh", lambda *_: [0.1, 0, 0, 0.6, 0.3])
    desk = desk("was $1,250; rose to $1,400\nFormula: 1400 - 1250\nUnit: none", a_txt=TERMS)
    assert desk.ask("How does the later rent differ?").text == "150"


def test_choosing_leaves_the_documents_in_the_cache(desk, chooses_jobs):
    desk = desk(a_txt=contract(10), settings={"saved_cache": False})
    first, second = desk.ask("Who sweeps?"), desk.ask("Who locks?")
    assert second.tokens.reused > 2000 and second.tokens.computed < 100 and first.job is None


def test_a_job_that_cannot_be_done_is_refused(desk):
    with pytest.raises(EarmarkError, match="no document to summarise"):
        run(desk(), requests.summary())
