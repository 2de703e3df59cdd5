import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.citations.claims import DocumentFacts, claims


def marked(reply, *texts):
    held = DocumentFacts(texts)
    return [reply[claim.start : claim.end] for claim in claims(reply) if not held.holds(claim)]


@pytest.mark.parametrize(
    ("document", "reply"),
    [
        ("The fee is $5,000.00 a year.", "It is $5000, or 5 000 dollars."),
        ("Die Miete beträgt 1.250,50 €.", "The rent is €1,250.50."),
        ("Sales were $1.2m.", "Sales were $1,200,000, or 1.2 million dollars."),
        ("It cost ₹12,50,000.", "It cost 1,250,000."),
        ("Notice is thirty (30) days.", "Give 30 days."),
        ("Notice is two hundred and forty-five days.", "Give 245 days."),
        ("Notice is 60 days.", "Give sixty days."),
        ("Notice is 30 calendar days.", "Give 30 days."),
        ("Die Frist beträgt fünfundvierzig Tage.", "Give 45 days."),
        ("Le préavis est de quatre-vingt-dix jours.", "Give 90 days."),
        ("Nothing here.", "They may seize an elf, at a cent each."),
        ("The balance is -500 dollars.", "It is −$500."),
        ("It came third, on the 21st.", "It came 3rd, on the 21st."),
        ("Rate: 0.15", "The rate is 15%."),
        ("It rose by 15 per cent.", "It rose 15%."),
        ("Amount | 500", "It is $500."),
        ("Setup 12 500", "12 units at 500."),
        ("12,500,7", "It is 7."),
        ("He had 6½ sacks.", "He had 6.5."),
        ("They won 23–16.", "It ended 23-16."),
        ("It starts at 14:30.", "At 2:30 pm."),
        ("See clause 12.3.4.", "Clause 12.3.4 says so."),
        ("租金为每月三千五百元，押金１２万元。", "3,500 and 120,000."),
        ("From the 1 st day of May 2006 to the 6t h day of June, 2007.", "2006-05-01, 2007-06-06"),
        ("By 15       December  2000, or June\n     3,  2001.", "15 Dec 2000 or 2001-06-03"),
        ("It is dated May 3,2006.", "On 3 May 2006."),
        ("Signed on 2024-03-05.", "On 5 March 2024, or March 5th, 2024, in March 2024."),
        ("Signed the 5th day of March, 2024.", "On 05/03/2024, 3/5/24 or 2024年3月5日."),
        ("In 1999 it was built, and on 3 May it opened.", "It opened on May 3, 1999."),
        ("It ran 3–5 June 2020.", "From June 3, 2020 to 5 June 2020."),
        ("Le 14 juillet 1789.", "On July 14, 1789."),
        ("the ﬁnal pay-\nment is non‑refundable", "It says “The final payment is nonrefundable.”"),
        (
            "The tenant’s duty, at all times, is to pay.",
            'It says "the tenant\'s duty ... is to pay".',
        ),
        ("He shall pay $1,000 now.", 'It says "[the buyer] shall pay $1000 now".'),
        ("甲方应当按时支付租金。", "合同说「按时支付租金」。"),
        ("Nothing here.", "1. First point\n2. Second point\nHere are three reasons, and one more."),
        ("Nothing here.", "It's the tenants' and the owner's; use `print(\"hi\")`."),
    ],
)
def test_what_a_document_holds_is_not_marked_however_it_is_written(document, reply):
    assert marked(reply, document) == []


@pytest.mark.parametrize(
    ("document", "reply", "expected"),
    [
        ("The fee is $5,000.", "The fee is $500.", ["$500"]),
        ("The fee is 1.5 a day.", "The fee is 15.", ["15"]),
        ("The fee is $5,000.", "The fee is £5,000.", ["£5,000"]),
        ("There are 5 shops.", "It made 5 million.", ["5 million"]),
        ("The third party pays.", "It has 3 rooms.", ["3"]),
        ("Interest is 30%.", "Notice is 30 days.", ["30 days"]),
        ("Notice is thirty (30) days.", "Notice is 30 months.", ["30 months"]),
        ("Notice is 30 calendar days.", "Notice is 30 months.", ["30 months"]),
        ("The balance is -500 dollars.", "It is 500 dollars.", ["500 dollars"]),
        ("Die Frist beträgt dreißig Tage.", "Sie beträgt sechzig Tage.", ["sechzig Tage"]),
        ("Le préavis est de trente jours.", "Il est de trente mois.", ["trente mois"]),
        ("Notice is 130 days.", "Notice is 30 days.", ["30 days"]),
        ("Notice is 30 days.", "Notice is sixty days.", ["sixty days"]),
        ("From 5 March 2024 to 6 May 2025.", "From 6 March 2024.", ["6 March 2024"]),
        ("From 5 March 2024 to 6 May 2025.", "From March 5, 2025.", ["March 5, 2025"]),
        (
            "The tenant shall pay.",
            "It says “the tenant shall not pay”.",
            ["the tenant shall not pay"],
        ),
        ("It is unlawful to park.", 'It says "lawful to park".', ["lawful to park"]),
        ("The tenant can't leave.", 'It says "the tenant can".', ["the tenant can"]),
        ("First this, then that.", 'It says "then that … first this".', ["then that … first this"]),
        ("Pets are banned.", "It reads:\n> Pets are welcome.", ["Pets are welcome."]),
        ("Pets are banned.", "It says 'pets are welcome' there.", ["pets are welcome"]),
        ("甲方应当按时支付租金。", "合同说“提前支付租金”。", ["提前支付租金"]),
    ],
)
def test_what_no_document_holds_is_marked_in_the_replys_own_words(document, reply, expected):
    assert marked(reply, document) == expected


def test_a_quotation_may_run_from_one_page_to_the_next():
    assert marked("“shall pay the rent”", "The tenant shall pay", "the rent monthly.") == []


def test_a_long_text_is_held_to_its_end():
    text = "The parties agree to many things. " * 2000 + "It ends on 9 June 2031 for $77."
    assert marked("“many things. It ends” on 2031-06-09 for $77, not $78.", text) == ["$78"]


@settings(max_examples=300)
@given(st.text("0123456789.,:/-% $\"“”'mk½五万月年\nMay of", max_size=40))
def test_a_reply_that_copies_its_document_has_no_figure_or_quotation_marked(text):
    assert marked(text, text) == []


@given(st.text(max_size=60), st.text(max_size=60))
def test_any_text_can_be_checked(reply, document):
    assert all(mark and mark in reply for mark in marked(reply, document))


def test_a_figure_of_any_length_is_compared_exactly():
    long = "1234567890" * 4
    assert marked(f"It is {long}% or {long}1.", f"The code is {long}1.") == [f"{long}%"]
