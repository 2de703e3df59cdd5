"""What the real search models add to a free reply, beside a scripted chat model."""

import contextlib

import pytest
from tests.search.meaning import real_models

from earmark.answer.reply import Source
from earmark.answer.retrieve import Retriever
from earmark.documents.batch import read_paths
from earmark.search.searcher import Searcher
from earmark.server.documents import ServedDocuments

LEGEND = "Some portions of this copy have been omitted and filed separately. " * 5
PREAMBLE = "Alder Mills Ltd, of Leeds, lets the warehouse to Birch Foods GmbH, of Bremen."
ROOF = "The landlord repairs the roof within 10 days."
DUTIES = [
    f"Each of the parties to this agreement shall {duty}, and the parties share the cost of it."
    for duty in (
        "keep records",
        "name a contact",
        "attend meetings",
        "obey the law",
        "guard the keys",
        "report damage",
        "sweep the yard",
        "test the alarms",
    )
]
LEASE = "\n\n".join(
    [LEGEND, PREAMBLE, *(f"{n}. {clause} {clause}" for n, clause in enumerate([*DUTIES, ROOF], 1))]
)


@pytest.fixture
def ask(desk):
    desk = desk(grounding="passages", threads=1)
    (desk.paths.models / ".search").symlink_to(real_models() / ".search")

    def asked(question, said="It does."):
        desk.id, desk.script.replies = desk.store.create(), [said, ROOF]
        desk.attach("lease.txt", LEASE)
        return desk.ask(question)

    yield asked
    desk.controller.close()


def test_a_translated_claim_cites_its_passage_and_an_invented_one_does_not(ask):
    true = "Der Vermieter repariert das Dach innerhalb von zehn Tagen."
    invented = "Der Mieter bekommt einen Firmenwagen."
    reply = ask("Wer repariert das Dach?", f"{true} {invented}")
    assert [ROOF in source.text for source in reply.sources] == [True]
    assert [reply.text[each.start : each.end] for each in reply.citations] == [true]


def test_a_question_about_the_parties_gets_the_opening(tmp_path):
    (path := tmp_path / "lease.txt").write_text(LEASE)
    documents = ServedDocuments(read_paths([path])).references
    with contextlib.closing(Searcher(None, real_models(), threads=1)) as searcher:
        for question in ("who are the parties?", "Wer sind die Vertragsparteien?"):
            found = Retriever(searcher).search(documents, question)
            assert any(PREAMBLE in each.text for each in found if isinstance(each, Source))
