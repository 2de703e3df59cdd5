import shutil
import sqlite3
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.search.meaning import real_models, write_embedder

from earmark.documents.document import Document
from earmark.documents.structure.pages import build_page
from earmark.documents.text.plain import paragraphs
from earmark.errors import Cancelled
from earmark.library import embedder
from earmark.progress import Notice
from earmark.search import searcher as searching
from earmark.search.passages import cut
from earmark.search.query import understand
from earmark.search.searcher import Entry, Searcher
from earmark.search.words import stem

LEASE = """The tenant pays the rent on the first of each month.

The landlord repairs the roof within ten days. The tenant repairs the windows.

No dog may be kept in the flat."""


def document(text, name="lease.txt"):
    return Document(name, Path(name), "", (build_page(None, paragraphs(text)),))


def entry(text, name="lease.txt"):
    return Entry(str(hash(text)), name, lambda: document(text, name))


def finish(steps):
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def hits(searcher, entries, question, earlier=()):
    return finish(searcher.search(entries, understand(question, earlier), lambda: None)).hits


def notices_and_hits(searcher, entries, question):
    found = []

    def steps():
        found.append((yield from searcher.search(entries, understand(question), lambda: None)))

    return [step.text for step in steps() if isinstance(step, Notice)], found[0].hits


def best(searcher, entries, question, earlier=()):
    return next((hit.passage.text for hit in hits(searcher, entries, question, earlier)), None)


def vectors(searcher):
    return sum(map(len, searcher.index.vectors(n for n, _ in searcher.index.documents().values())))


@pytest.fixture
def file(home):
    return home / "cache" / "search.sqlite"


@pytest.fixture
def by_words(file, home):
    return Searcher(file, home / "models", threads=1)


@pytest.fixture
def fused(by_words, home):
    write_embedder(embedder.folder(home / "models"))
    yield by_words
    by_words.close()


def test_the_sentence_with_the_rarest_words_comes_first(by_words):
    found = best(by_words, [entry(LEASE)], "Who is repairing a window?")
    assert found == "The tenant repairs the windows."


@pytest.mark.parametrize(
    ("text", "question", "word"),
    [
        ("租户每月支付租金三千元。房东负责维修屋顶。禁止饲养宠物。", "谁维修屋顶？", "房东"),
        ("家賃は毎月三万円です。屋根の修理は大家が行います。", "屋根を修理するのは誰？", "大家"),
        ("The fee is payable yearly.\n\nHerr Müller signs for the café.", "muller CAFE", "Müller"),
        ("12.3 Rent is due monthly.\n\n12.4 Pets are banned.", "What is in 12.4?", "Pets"),
        ("The first fee is 1,000.\n\nThe second fee is 12,500.", "Which fee is 12500?", "second"),
    ],
)
def test_scripts_accents_and_numbers_are_searched(by_words, text, question, word):
    found = best(by_words, [entry(text)], question)
    assert word in found and found != text


def test_a_follow_up_takes_its_subject_from_the_turn_before(by_words):
    files = [entry("The boiler costs $900 to replace.\n\nThe garage door costs $300 to replace.")]
    earlier = [("Is the garage door broken?", "Yes.")]
    assert "garage" in best(by_words, files, "How much does it cost?", earlier)
    assert "boiler" in best(by_words, files, "What does replacing the boiler cost?", earlier)


def test_a_file_can_be_asked_for_by_name(by_words):
    files = [entry(f"Total due: ${n}00.", f"invoice-{n}.txt") for n in range(11, 20)]
    assert hits(by_words, files, "What is the total of invoice 17?")[0].document == "invoice-17.txt"


@pytest.mark.parametrize("question", ["Summarise this", "Summarize the lease", "总结一下这份文件"])
def test_a_request_for_a_summary_has_nothing_to_look_up(question):
    query = understand(question, [("Who pays?", "The tenant.")], ["lease.txt"])
    assert (query.terms, query.wants_overview) == ({}, True)
    assert "repairs" in understand("Summarise the repairs", names=["lease.txt"]).terms


def test_other_documents_in_the_index_change_nothing(by_words):
    before = hits(by_words, [entry(LEASE)], "tenant roof")
    assert hits(by_words, [entry("The roof leaks badly again. " * 50, "other.txt")], "roof")
    assert hits(by_words, [entry(LEASE)], "tenant roof") == before


@given(st.text(max_size=30) | st.text('"*:^-(){}. NEARORa\0', max_size=20))
def test_a_question_is_never_taken_for_query_syntax(noise):
    searcher = Searcher(None, Path("no models"))
    assert (
        "No dog may be kept in the flat."
        in [hit.passage.text for hit in hits(searcher, [entry(LEASE)], f"{noise} dog")]
        or understand(f"{noise} dog").wants_overview
    )


@given(st.lists(st.sampled_from(["Word ", "x" * 90, ". ", "。", "\n", "\n\n", "Dr. ", "; ", " "])))
def test_passages_are_verbatim_and_leave_nothing_out(parts):
    whole = document("".join(parts * 4))
    passages, text = list(cut(whole)), whole.pages[0].text
    assert all(text[p.start : p.start + len(p.text)] == p.text for p in passages)
    assert "".join("".join(p.text for p in passages).split()) == "".join(text.split())


def test_a_document_is_indexed_once_for_all_processes(by_words, file, home):
    hits(by_words, [entry(LEASE)], "rent")
    unreadable = Entry(entry(LEASE).key, "copy.txt", load=None)
    assert hits(Searcher(file, home / "models"), [unreadable], "rent")[0].document == "copy.txt"


def test_two_searchers_can_fill_one_index_at_once(file, home):
    files = [entry(f"Parcel {n} went to the depot.", f"{n}.txt") for n in range(60)]
    found = []

    def search():
        searcher = Searcher(file, home / "models")
        notices, (first, *_) = notices_and_hits(searcher, files, "parcel 42")
        found.append((first.passage.text, notices))

    threads = [threading.Thread(target=search) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [("Parcel 42 went to the depot.", [])] * 4


def _of_another_format(file):
    with sqlite3.connect(file) as db:
        db.execute("PRAGMA user_version = 99")
    db.close()


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b"not a database" * 100),
        lambda file: file.write_bytes(file.read_bytes()[:9000]),
        _of_another_format,
    ],
)
def test_a_damaged_index_is_built_again_and_says_so(by_words, file, damage):
    before = hits(by_words, [entry(LEASE)], "roof")
    damage(file)
    notices, after = notices_and_hits(by_words, [entry(LEASE)], "roof")
    assert after == before
    assert notices == ["The search index was damaged, so it was built again."]


def test_a_missing_index_is_built_again(fused, file):
    before = hits(fused, [entry(LEASE)], "ceiling")
    shutil.rmtree(file.parent)
    assert hits(fused, [entry(LEASE)], "ceiling") == before != []


def test_with_nowhere_to_write_the_index_is_kept_in_memory(by_words, file):
    file.mkdir(parents=True)
    notices, found = notices_and_hits(by_words, [entry(LEASE)], "roof")
    assert "roof" in found[0].passage.text
    assert "kept in memory" in notices[0]


def test_a_dropped_document_leaves_no_byte(fused, file):
    secret = entry(
        "\n\n".join(f"Zanzibar{'q' * (n % 9)} is code {n}." for n in range(300)), "s.txt"
    )
    hits(fused, [entry(LEASE), secret], "code")
    assert b"anzibar" in file.read_bytes()
    fused.keep_only({entry(LEASE).key})
    assert [path for path in file.parent.iterdir() if b"anzibar" in path.read_bytes()] == []
    assert vectors(fused) == 4
    assert "roof" in best(fused, [entry(LEASE)], "ceiling")


def test_meaning_finds_what_shares_no_word(fused):
    assert best(fused, [entry(LEASE)], "Is a puppy allowed?") == "No dog may be kept in the flat."


def test_another_models_vectors_are_not_reused(fused, home):
    assert "dog" in best(fused, [entry(LEASE)], "puppy")
    fused.close()
    write_embedder(embedder.folder(home / "models"), [("rent", "puppy")])
    assert "rent" in best(fused, [entry(LEASE)], "puppy")


def test_the_real_model_finds_a_paraphrase_and_passes_over_small_talk():
    searcher = Searcher(None, real_models(), threads=1)
    assert "dog" in best(searcher, [entry(LEASE)], "Are animals allowed?")
    assert best(searcher, [entry(LEASE)], "Who invented calculus?") is None
    searcher.close()


def test_a_large_collection_is_searched_before_it_is_embedded(fused, monkeypatch):
    monkeypatch.setattr(searching, "MODEST_PASSAGES", 10)
    files = [entry(LEASE), *(entry(f"Parcel {n} went out.", f"{n}.txt") for n in range(50))]
    assert best(fused, files, "parcel 42") == "Parcel 42 went out."
    assert 0 < vectors(fused) <= 8
    finish(fused.prepare(files, lambda: None))
    assert vectors(fused) == 54
    assert "dog" in best(fused, files, "puppy")


def test_embedding_gives_way_and_goes_on_later(fused):
    files = [entry(f"Parcel {n} went out.", f"{n}.txt") for n in range(20)]

    def tick():
        if vectors(fused) >= 5:
            raise Cancelled

    with pytest.raises(Cancelled):
        finish(fused.prepare(files, tick))
    assert vectors(fused) == 5
    assert best(fused, [*files, entry(LEASE)], "puppy") == "No dog may be kept in the flat."
    assert vectors(fused) == 24


def test_a_broken_search_model_leaves_words_and_a_notice(fused, home):
    (embedder.folder(home / "models") / embedder.GRAPH).write_bytes(b"broken")
    notices, found = notices_and_hits(fused, [entry(LEASE)], "roof")
    assert "roof" in found[0].passage.text
    assert "by words alone" in notices[0]


def test_the_forms_of_a_word_share_a_stem_and_opposite_parties_do_not():
    assert stem("terminated") == stem("termination") and stem("died") == stem("die")
    pairs = [("employer", "employee"), ("mortgagor", "mortgagee"), ("contract", "contractor")]
    assert all(stem(one) != stem(other) for one, other in pairs)


def test_removals_do_not_wear_the_index_out(home):
    searcher = Searcher(None, home / "models")
    files = [entry(f"Parcel {n} went to the depot.", f"{n}.txt") for n in range(200)]
    hits(searcher, files, "parcel")
    for first in range(1, len(files)):
        searcher.keep_only({each.key for each in files[first:]})
    notices, found = notices_and_hits(searcher, files[-1:], "parcel")
    assert (notices, [hit.document for hit in found]) == ([], ["199.txt"])
    with searcher.index._open() as db:  # SQLite 3.40 gives up once this record is 4,000 bytes long
        assert db.execute("SELECT length(block) FROM words_data WHERE id = 10").fetchone()[0] < 300
