import pytest

from earmark import Assistant


@pytest.fixture
def terms(tmp_path):
    (path := tmp_path / "terms.txt").write_text("1. The rent is $900.\n\n2. No dogs are allowed.")
    return path


def test_search_needs_no_model_and_writes_nothing(earmark, terms, home):
    (passage,) = earmark.json("search", "Are dogs allowed?", "--doc", terms)[:1]
    assert passage == {
        "document": "terms.txt",
        "page": None,
        "section": "2",
        "text": "2. No dogs are allowed.",
        "start": 22,
    }
    assert [path for path in home.rglob("*") if path.is_file()] == []
    assert earmark("search", "Zebra", "--doc", terms) == 0 and "No passage" in earmark.err


def test_search_gives_what_ask_puts_beside_the_question(earmark, tiny, terms):
    found = earmark.json("search", "Rent?", "--doc", terms)
    assert (
        earmark.ask("Rent?", "--doc", terms, "--grounding", "passages")["passages"] == found != []
    )
    with Assistant(threads=1) as assistant:
        assert [p.text for p in assistant.new_chat(terms).search("Rent?")] == [found[0]["text"]]


def test_even_a_model_of_random_weights_keeps_to_the_type(earmark, tiny, terms):
    choices = ("--type", "choice", "--choice", "buyer", "--choice", 'séller "B"')
    reply = earmark.ask("Who pays the rent?", "--doc", terms, *choices)
    assert reply["value"] in ("buyer", 'séller "B"') and reply["status"] == "answered"
    assert all(source["text"] in terms.read_text() for source in reply["sources"])
    assert isinstance(
        earmark.ask("Rent?", "--doc", terms, "--type", "number")["value"], int | float
    )
    assert earmark("ask", "Who?", "--doc", terms, "--type", "choice") == 1
    assert "different choices" in earmark.err
