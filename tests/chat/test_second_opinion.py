"""The real search models, beside a scripted chat model."""

import pytest
from tests.search.meaning import real_models

from earmark.answer import finding
from earmark.answer.answer_type import answer_type
from earmark.engine.messages import Weighed
from earmark.library import catalog

REPAIRS = "The landlord repairs the roof within 10 days. The tenant paints the inner walls."


@pytest.fixture
def ask(desk):
    desk = desk(grounding="passages", threads=1, name=catalog.DEFAULT)
    (desk.paths.models / ".search").symlink_to(real_models() / ".search")
    desk.script.insists = False

    def asked(text, question, kind, *said):
        desk.id, desk.script.replies = desk.store.create(), [*said, text]
        desk.attach("lease.txt", text)
        return desk.ask(question, answer_type=answer_type(kind))

    asked.desk = desk
    yield asked
    desk.controller.close()


def test_a_text_answer_must_be_stated_in_a_passage_that_is_in_english(ask):
    stated = ask(REPAIRS, "Who repairs the roof?", "text", "The landlord")
    assert (stated.value, stated.unsure) == ("The landlord", False)

    guessed = ask(REPAIRS, "Who insures the garage?", "text", "The landlord")
    assert (guessed.status, guessed.value, guessed.unsure) == ("not found", None, True)
    assert "would answer “The landlord”" in guessed.notices[-2]
    assert guessed.notices[-1] == finding.UNSURE

    german = "Der Vermieter repariert das Dach innerhalb von zehn Tagen."
    assert ask(german, "Wer versichert das Dach?", "text", "Vermieter").value == "Vermieter"


DATED = "This lease is made on 3 May 2021."
LONG_LEASE = "\n\n".join(
    [DATED, *[f"Room {n} has white walls and a window. " * 8 for n in range(25)]]
)


@pytest.mark.parametrize(
    ("text", "question", "admitted", "value"),
    [
        (LONG_LEASE, "When does the warranty on a window expire?", "No", None),
        (LONG_LEASE, "When does the warranty on a window expire?", "Yes", "2021-05-03"),
        (LONG_LEASE, "When is this lease made?", "No", "2021-05-03"),
        (DATED, "When does this lift's warranty expire?", "No", "2021-05-03"),
    ],
    ids=["both doubt", "only the reranker", "only the model", "all of the text was given"],
)
def test_a_date_is_withheld_where_reranker_and_model_both_doubt(
    ask, text, question, admitted, value
):
    reply = ask(text, question, "date", "Date", " 3 May 2021", admitted)
    assert reply.value == value
    assert (finding.withheld("2021-05-03") in reply.notices) == (value is None)


def test_so_is_a_text_in_words_that_the_passages_lack(ask):
    question = "How long is the lift's warranty for a room?"
    assert ask(LONG_LEASE, question, "text", "30 days", "No").status == "not found"
    assert ask(LONG_LEASE, question, "text", "30 days", "Yes").value == "30 days"


def test_the_passages_tip_a_yes_or_no_only_where_the_model_wavers(ask, monkeypatch):
    ask(REPAIRS, "Is there a roof?", "yes/no", "Yes")
    engine = ask.desk.script.engines[-1]
    run = engine.run

    def answer(question, yes):
        def wavering(job, stop):
            for event in run(job, stop):
                if isinstance(event, Weighed):
                    chances = {ord("Y"): yes, ord("n"): 1 - yes}
                    event = Weighed({token: chances.get(token, 0) for token in event.chances})
                yield event

        monkeypatch.setattr(engine, "run", wavering)
        return ask(REPAIRS, question, "yes/no", "Yes").value

    there, absent = "Does the landlord repair the roof?", "Must the landlord insure the lift?"
    assert (answer(there, 0.4), answer(absent, 0.6)) == ("yes", "no")
    assert (answer(there, 0.05), answer(absent, 0.99)) == ("no", "yes")
