"""Answers of a given type, and "not found"."""

import pytest
from tests.chat import test_answers
from tests.chat.test_answers import DOG, RENT, ROOF
from tests.scripted import DECLINING, DOUBTING, ScriptedEngine

from earmark.answer import finding
from earmark.answer.answer_type import answer_type
from earmark.answer.reply import Calculation, nearest_passages
from earmark.answer.typed import MARKER
from earmark.answer.values import value_of
from earmark.documents.named import read_named
from earmark.engine.messages import Weighed
from earmark.errors import EarmarkError
from earmark.library import catalog

lease = test_answers.lease


@pytest.mark.parametrize(
    ("kind", "choices", "written", "value", "unit"),
    [
        ("yes/no", (), "Yes", "yes", None),
        ("yes/no", (), "no", "no", None),
        ("text", (), "The tenant", "The tenant", None),
        ("text", (), "Monthly rent: high", "high", None),
        ("text", (), "Smith: the tenant", "Smith: the tenant", None),
        ("number", (), "$1,200", 1200, "USD"),
        ("choice", ("tenant", "landlord"), "Tenant", "tenant", None),
    ],
)
def test_a_typed_answer_has_its_value_and_the_sentence_that_the_model_quoted(
    lease, kind, choices, written, value, unit
):
    desk = lease(written, "tenant pays a rent of")
    reply = desk.ask("The rent?", answer_type=answer_type(kind, choices))
    assert (reply.status, reply.value, reply.unit) == ("answered", value, unit)
    assert [source.text for source in reply.sources] == [RENT]
    assert (reply.unsupported, desk.chat.branch[0].reply) == ([], reply)


def test_with_no_passages_the_evidence_is_quoted_from_the_whole_document(lease):
    desk = lease(
        "Yes", "tenant pays a rent of", "$1,300", "tenant pays a rent of", grounding="whole"
    )
    reply = desk.ask("Who repairs the roof?", answer_type=answer_type("yes/no"))
    assert (reply.passages, [source.text for source in reply.sources]) == ([], [RENT])
    assert desk.ask("The rent?", answer_type=answer_type("number")).unsupported == ["$1,300"]


def test_a_text_answer_cites_the_sentence_with_its_words_or_is_unsure(lease):
    desk = lease("The roof", "The agent", "tenant pays a rent of")
    held, unheld = (desk.ask("Who pays rent?", answer_type=answer_type("text")) for _ in range(2))
    assert ([source.text for source in held.sources], held.unsure) == ([ROOF], False)
    assert ([source.text for source in unheld.sources], unheld.unsure) == ([RENT], True)


def test_a_line_of_a_few_characters_can_be_the_evidence(desk):
    desk = desk(["£99", "Total: £99"], grounding="whole")
    desk.attach("invoice.txt", "Cleaning of the offices in March.\n\nTotal: £99")
    reply = desk.ask("How much?", answer_type=answer_type("number"))
    assert [source.text for source in reply.sources] == ["Total: £99"]


def test_the_model_cannot_leave_the_type_or_quote_what_is_not_there(lease):
    desk = lease("Probably the neighbours' cat" * 9, "A sentence that no document holds." * 9)
    desk.script.insists = False
    reply = desk.ask("Who pays rent?", answer_type=answer_type("choice", ["tenant", "landlord"]))
    assert reply.value in ("tenant", "landlord")
    assert [source.text for source in reply.sources] in ([RENT], [ROOF], [DOG])


TERM = "The term starts on 31 January 2024 and lasts thirteen (13) months."


def date_from(desk, text, *replies, grounding="passages"):
    desk = desk(replies, grounding=grounding)
    desk.script.insists = False
    desk.attach("a.txt", text)
    return desk.ask("End of term?", answer_type=answer_type("date"))


@pytest.mark.parametrize(
    ("replies", "grounding"),
    [(("Length", " 13 months", " 2024-01-31"), "passages"), (("2024-01-31 + 13 months",), "whole")],
)
def test_a_date_is_worked_out_by_code(desk, replies, grounding):
    reply = date_from(desk, TERM, *replies, grounding=grounding)
    assert (reply.value, reply.unsupported) == ("2025-02-28", [])
    assert reply.calculation == Calculation("2024-01-31 + 13 months", "2025-02-28")


def test_a_length_that_the_passages_lack_is_not_used_or_is_marked(desk):
    replies = "Length", " 9 years", " 2024-01-31", "2024-01-31 + 14 months"
    reply = date_from(desk, TERM, *replies, grounding="auto")
    assert (reply.value, reply.unsupported) == ("2025-03-31", [reply.text])


def test_a_date_that_was_worked_out_cites_the_sentence_with_its_length(desk):
    start, length = "The term starts on 31 January 2024.", "The term lasts thirteen (13) months."
    reply = date_from(desk, f"{start} {length}", "Length", " 13 months", " 2024-01-31", start)
    assert (reply.value, [source.text for source in reply.sources]) == ("2025-02-28", [length])


def test_a_model_that_was_given_no_text_is_not_asked_to_guess(lease):
    desk = lease("John Smith", grounding="passages")
    reply = desk.ask("Sender?", answer_type=answer_type("text"))
    assert (reply.status, reply.passages, desk.script.replies) == ("not found", [], ["John Smith"])


def test_from_passages_the_model_cannot_invent_a_date(desk):
    reply = date_from(desk, TERM, "Date", "March 1, 2025")
    assert "2024" in reply.text and "2025" not in reply.text


def test_a_date_is_taken_from_the_sentence_that_the_model_quotes(desk):
    end = "The term ends on 2 August 2015."
    text = f"This lease is made on 23 June 2015. {end}"
    reply = date_from(desk, text, "Date", "23 June 2015", end, "23 June 2015")
    assert (reply.value, [source.text for source in reply.sources]) == ("2015-08-02", [end])
    assert reply.unsure


@pytest.mark.parametrize(
    ("text", "value"), [("12/31/2012", "2012-12-31"), ("12/12/2012 or 12/31/2012", "2012-12-12")]
)
def test_the_month_of_a_date_in_digits_is_not_taken_for_its_day(desk, text, value):
    replies = "12 December 2012", "December 31, 2012"
    assert date_from(desk, f"It ends on {text}.", *replies, grounding="whole").value == value


def test_passages_with_no_date_give_none(desk):
    assert date_from(desk, "The term ends on notice.", "Date", "2025-03-01").status == "not found"


def test_a_date_question_is_given_the_documents_own_date(desk, tmp_path):
    clauses = ["1. Walls. They are white.", "2. Term. It is 1 year.", "3. Roof. It is red."]
    (tmp_path / "a.txt").write_text("\n\n".join(["Made on 3 May 2021.", *clauses]))
    desk = desk(["Length", " 1 year", " 3 May 2021"], grounding="passages")
    desk.script.insists = False
    desk.controller.attach(desk.id, read_named([tmp_path / "a.txt"]))
    assert desk.ask("End of term?", answer_type=answer_type("date")).value == "2022-05-03"


@pytest.mark.parametrize(
    ("written", "value", "unit"),
    [
        ("30 days", 30, "days"),
        ("-2.5%", -2.5, "%"),
        ("£1.2 million", 1_200_000, "GBP"),
        ("3 million euros", 3_000_000, "euros"),
        ("7", 7, None),
    ],
)
def test_a_number_is_parted_from_its_unit(written, value, unit):
    number = value_of(written, answer_type("number"))
    assert (number.value, number.unit) == (value, unit)


@pytest.mark.parametrize("written", ["March 5, 2024", "5 March 2024", "2024-03-05"])
def test_a_date_may_be_written_as_texts_write_it(desk, written):
    assert date_from(desk, "The term ends on 05.03.2024.", "Date", written).value == "2024-03-05"


def test_a_day_that_does_not_exist_is_no_answer_and_the_user_is_told(lease):
    reply = lease("Date", "2023-02-30").ask("When is rent due?", answer_type=answer_type("date"))
    assert reply.status == "not found" and "2023-02-30" in reply.notices[-1]


@pytest.mark.parametrize("kind", ["text", "yes/no", "number"])
def test_not_found_says_where_it_looked_and_cites_nothing(lease, kind):
    desk = lease(MARKER, grounding="passages")
    reply = desk.ask("Who paints the roof?", answer_type=answer_type(kind))
    assert (reply.status, reply.value, reply.sources, reply.finish) == (
        "not found",
        None,
        [],
        "stop",
    )
    assert reply.text == "Not found in the passages of lease.txt that match best."
    assert ROOF in nearest_passages(reply)[0].text
    desk.ask("Rent?")
    assert f"assistant\n{MARKER}⟦" in desk.script.prompt


@pytest.mark.parametrize(
    ("marker", "value", "unsure"), [(0.01, "no", False), (0.05, "no", True), (0.2, None, False)]
)
def test_a_no_stands_only_where_the_marker_is_far_less_likely(
    lease, monkeypatch, marker, value, unsure
):
    desk = lease(name=catalog.DEFAULT)
    desk.script.insists = False
    run, chances = ScriptedEngine.run, {ord("n"): 0.7, ord("N"): marker}

    def weighing(engine, job, stop):
        for event in run(engine, job, stop):
            is_weighed = isinstance(event, Weighed)
            yield Weighed({t: chances.get(t, 0) for t in event.chances}) if is_weighed else event

    monkeypatch.setattr(ScriptedEngine, "run", weighing)
    reply = desk.ask("May the tenant keep a dog?", answer_type=answer_type("yes/no"))
    assert (reply.value, reply.unsure) == (value, unsure)


def test_a_reply_that_is_worded_like_a_refusal_is_an_answer(desk):
    text = "The fee is not included in the rent."
    desk = desk([text], grounding="auto")
    desk.attach("lease.txt", f"{ROOF} {text}")
    reply = desk.ask("Does the rent cover the fee?")
    assert (reply.status, [source.text for source in reply.sources]) == ("answered", [text])


def test_the_model_says_whether_its_free_reply_found_an_answer(lease):
    desk = lease(DECLINING, DOUBTING, grounding="passages", name=catalog.DEFAULT)
    declined, doubted = desk.ask("Who paints the roof?"), desk.ask("Who repairs the roof?")
    assert (declined.status, declined.text, declined.sources) == ("not found", DECLINING, [])
    assert declined.notices[-1] == "Not found in the passages of lease.txt that match best."
    assert ROOF in nearest_passages(declined)[0].text
    assert (doubted.status, doubted.unsure, doubted.notices) == ("answered", True, [finding.UNSURE])


def test_an_answer_shows_the_nearest_passages_only_if_it_has_no_source(lease):
    desk = lease("Ja, gewiss.", ROOF, grounding="passages")
    uncited, cited = desk.ask("Is the roof repaired?"), desk.ask("Who repairs the roof?")
    assert (uncited.status, uncited.sources) == ("answered", [])
    assert ROOF in nearest_passages(uncited)[0].text
    assert cited.sources and nearest_passages(cited) == []


def test_a_model_that_is_not_known_to_judge_itself_is_not_asked(lease):
    assert lease(DECLINING).ask("Who paints the roof?").status == "answered"


def test_without_documents_nothing_is_missing_and_a_type_is_refused(desk):
    desk = desk([DECLINING], name=catalog.DEFAULT)
    assert desk.ask("Say something evasive.").status == "answered"
    with pytest.raises(EarmarkError, match="needs a document"):
        desk.ask("When?", answer_type=answer_type("date"))


def test_removing_a_document_erases_the_passages_that_a_reply_kept(lease):
    desk = lease(DECLINING)
    assert desk.ask("Who paints the roof?").passages
    desk.controller.detach(desk.id, "lease.txt")
    assert "landlord" not in desk.chat.branch[0].reply_json


@pytest.mark.parametrize(
    ("kind", "choices", "cause"),
    [
        ("colour", (), "must be one of"),
        ("choice", ("a", " a "), "2 to 50 different"),
        ("date", ("a", "b"), "not with date"),
        ("choice", ("a", " "), "1 to 200 characters"),
        ("choice", "ab", "as a list"),
    ],
)
def test_a_bad_type_is_refused_with_its_cause(kind, choices, cause):
    with pytest.raises(EarmarkError, match=cause):
        answer_type(kind, choices)
