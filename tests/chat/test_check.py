"""A claim is compared with its own passage, and carries its number."""

import pytest

from earmark.answer.reply import with_citations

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
