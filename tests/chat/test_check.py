"""A claim is compared with its own passage, and carries its number."""

import pytest

from earmark.answer.reply import with_citations
from earmark.documents.batch import read_paths

LEASE = (
    "The tenant may not keep pets in the flat. The tenant gives thirty (30) days of notice. "
    "The deposit is $900. The rent is payable monthly. It is $1,200. "
    "The landlord shall insure the building. The lease was signed on 3 May 2021. "
    "The building was inspected on 9 June 2020. "
    "Disputes go to the arbitrator named in Section 4. Section 7 covers the garden and its shed."
)


@pytest.fixture
def checked(desk):
    def ask(reply, question="What does it say?"):
        made = desk([reply], grounding="whole")
        made.attach("lease.txt", LEASE)
        return made.ask(question)

    return ask


@pytest.mark.parametrize(
    ("reply", "marked"),
    [
        ("The tenant may keep pets.", "The tenant may keep pets."),
        (
            "The landlord shall not insure the building.",
            "The landlord shall not insure the building.",
        ),
        ("The tenant gives 30 months of notice.", "30 months"),
        ("The deposit is $1,200.", "$1,200"),
        ("Disputes go to the arbitrator named in Section 7.", "7"),
        ("The lease was signed on 9 June 2020.", "9 June 2020"),
    ],
)
def test_what_departs_from_its_own_passage_is_marked(checked, reply, marked):
    assert checked(reply).unsupported == [marked]


@pytest.mark.parametrize(
    "reply",
    [
        "No, the tenant can't keep pets in the flat.",
        "No pets may be kept in the flat.",
        "No, the landlord shall insure the building.",
        "The rent is $1,200 and the deposit is $900.",
        "The tenant gives 30 days of notice.",
    ],
)
def test_what_agrees_with_it_is_not(checked, reply):
    assert checked(reply).unsupported == []


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        (
            "The bank filed its statement (File No. 333) under the Securities Act.",
            "The bank filed its statement, file 333, under the Securities Act.",
        ),
        (
            "The buyer bears all costs, including but not limited to freight and storage.",
            "The buyer bears all costs, including those relating to freight and storage.",
        ),
        (
            "The seller sends every invoice to the buyer's head office by courier.",
            "The seller sends every invoice to the buyer's head office by courier, not email.",
        ),
        (
            "Amendment No. 2. It is attached. The monthly service fee rises to $400.",
            "The monthly service fee rises under Amendment No. 2.",
        ),
    ],
)
def test_a_no_or_not_that_reverses_nothing_is_not_marked(desk, text, reply):
    made = desk([reply], grounding="whole")
    made.attach("deal.txt", text)
    assert made.ask("What does it say?").unsupported == []


@pytest.mark.parametrize(("reply", "marked"), [("$1,200.", ["$1,200"]), ("$900.", [])])
def test_a_bare_figure_is_compared_with_what_the_question_asks_for(checked, reply, marked):
    assert checked(reply, "What is the deposit?").unsupported == marked


def test_each_claim_carries_the_number_of_its_source(checked):
    reply = checked(
        "The landlord insures the building.\n\nThat seems quite fair.\n- The deposit is $900."
    )
    assert with_citations(reply) == (
        "The landlord insures the building. [1]\n\nThat seems quite fair.\n"
        "- The deposit is $900. [2]"
    )
    assert ["insure" in reply.sources[0].text, "$900" in reply.sources[1].text] == [True, True]


def cited(desk, text, question, reply):
    made = desk([reply], grounding="whole")
    made.attach("lease.txt", text)
    return [source.text for source in made.ask(question).sources]


def test_a_lead_in_has_no_source(desk):
    text = "The tenant may sublet the garage. Each party specifically waives a jury."
    reply = "Specifically, each party agrees:\n- The tenant may sublet the garage."
    assert cited(desk, text, "Is subletting allowed?", reply) == [text.partition(" Each")[0]]


def test_a_claim_that_names_its_clause_cites_no_other_for_stray_words(desk, tmp_path):
    clauses = [
        "1. Rent. The tenant pays the rent monthly.",
        "2. Transfer. The tenant may assign the lease.",
        "3. Notices. A notice goes to the address specified under this section.",
    ]
    reply = "The tenant may assign the lease, as specified under Section 2."
    (path := tmp_path / "lease.txt").write_text("\n\n".join(clauses))
    made = desk([reply], grounding="whole")
    made.controller.attach(made.id, read_paths([path]))
    assert [source.section for source in made.ask("Can it be handed on?").sources] == ["2"]


def test_the_number_of_a_list_item_is_not_looked_up(desk):
    text = "The landlord is Alder Mills. The gate closes at 1 in the morning."
    sources = cited(desk, text, "Who lets it?", "1. The landlord is Alder Mills.")
    assert sources == ["The landlord is Alder Mills."]
