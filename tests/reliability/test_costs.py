"""Work that has been done is not done again, and a batch costs no more than its files."""

from dataclasses import replace

import pytest

from earmark import Assistant
from earmark.documents import worker
from earmark.paths import Paths
from earmark.storage.database import Database
from earmark.storage.document_sets import DocumentSets


def counting(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


def holder(kind, assistant, folder):
    """Reads the folder into a new chat, review or matter. Gives the way to read it again."""
    if kind == "chat":
        chat = assistant.new_chat(folder)
        return lambda: chat.add_document(folder)
    if kind == "review":
        review = assistant.new_review(["Rent?"], folder, each=True)
        return lambda: review.add_documents(folder)
    return assistant.new_matter("Acme", folder).sync


@pytest.mark.parametrize("kind", ["chat", "review", "matter"])
def test_many_changed_files_cost_one_sweep_and_unchanged_ones_write_nothing(
    scripted, lease, monkeypatch, kind
):
    files = [lease.with_name(f"{number}.txt") for number in range(20)]
    for number, file in enumerate(files):
        file.write_text(f"The rent is ${number}." * (number % 2))  # an empty one cannot be read
    again, sweeps = holder(kind, scripted, lease.parent), counting(monkeypatch, Database, "scrub")
    log = Paths.locate().database.with_suffix(".sqlite-wal")
    size = log.stat().st_size
    again()
    assert not sweeps and log.stat().st_size - size < 10_000
    for number, file in enumerate(files):
        file.write_text(f"The rent has risen to ${number}.")
    again()
    assert len(sweeps) == 1


def test_a_turn_loses_its_passages_from_each_of_several_changed_files(scripted, script, lease):
    (other := lease.with_name("annex.txt")).write_text("The rent is due on Mondays.")
    chat = scripted.new_chat(lease.parent, grounding="passages")
    assert len(chat.ask("What about the rent?").passages) == 2
    for file in (lease, other):
        file.write_text(f"{file.name} is void.")
    chat.add_document(lease.parent)
    assert chat.last_reply.passages == []


@pytest.mark.parametrize("kind", ["chat", "review", "matter", "the review command"])
def test_a_stored_scan_is_not_read_again(scripted, script, lease, monkeypatch, earmark, kind):
    read = worker._read_file

    def as_a_scan(*given):
        document = read(*given)
        return replace(document, pages=tuple(replace(page, ocr=True) for page in document.pages))

    monkeypatch.setattr(worker, "_read_file", as_a_scan)
    scripted.new_chat(lease)
    if kind == "the review command":
        (questions := lease.parent.with_name("questions.txt")).write_text("Rent?")
        out = questions.with_suffix(".csv")
        assert earmark("review", "--questions", questions, "--doc", lease, "--out", out) == 0
    else:
        holder(kind, scripted, lease.parent)
    assert script.read == ["lease.txt"]


@pytest.mark.parametrize("first", ["a reply", "idle time"])
def test_figures_and_dates_are_looked_up_without_loading_the_documents(
    scripted, script, lease, monkeypatch, first
):
    for number in range(5):
        text = f"Parcel {number} weighed {number + 1}.5 million tons on {number + 1} May 2020."
        lease.with_name(f"{number}.txt").write_text(text)
    chat = scripted.new_chat(lease.parent, grounding="passages")
    if first == "a reply":
        script.replies = ["The rent is $77."]
        chat.ask("What is the rent?")
    else:
        list(scripted._controller(temporary=False).read_ahead(chat.id))
    loads = counting(monkeypatch, DocumentSets, "document")
    script.replies = ["Perhaps 3,500,000 or $88. It was 2020-05-04 or 9 May 2020."]
    with Assistant() as later:
        monkeypatch.setattr("earmark.answer.check._CLAUSES_A_SEARCH", 0)  # sources load theirs
        reply = later.open_chat(chat.id).ask("Which code word?")
    assert reply.unsupported == ["$88", "9 May 2020"]
    assert {attachment.name for _, attachment in loads} == {"acme/lease.txt"}
