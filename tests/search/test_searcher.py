import shutil
import sqlite3
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.documents.fixtures import read_here
from tests.search.meaning import real_models, write_embedder

from earmark.documents.document import Document
from earmark.documents.structure.pages import build_page
from earmark.documents.text.plain import paragraphs
from earmark.errors import Cancelled
from earmark.library.search_models import ENGLISH
from earmark.progress import Notice
from earmark.search import searcher as searching
from earmark.search.clauses import LONGEST, cut
from earmark.search.passages import sentences_between
from earmark.search.query import query_for
from earmark.search.searcher import Entry, Searcher
from earmark.search.words import stem


def numbered(*clauses):
    return "\n\n".join(f"{number}. {clause}" for number, clause in enumerate(clauses, 1))


DOG = "4. No dog may be kept in the flat."
LEASE = numbered(
    "The tenant pays the rent on the first of each month.",
    "The landlord repairs the roof within ten days.",
    "The tenant repairs the windows.",
    DOG[3:],
)


def document(text, name="lease.txt"):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "text.txt")).write_text(text, encoding="utf-8")
        return replace(read_here(path), name=name)


def entry(text, name="lease.txt"):
    return Entry(str(hash(text)), name, lambda: document(text, name), len(text))


def finish(steps):
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def hits(searcher, entries, question):
    return finish(searcher.ranked(entries, query_for(question), lambda: None))


def notices_and_hits(searcher, entries, question):
    found = []

    def steps():
        found.append((yield from searcher.ranked(entries, query_for(question), lambda: None)))

    return [step.text for step in steps() if isinstance(step, Notice)], found[0]


def best(searcher, entries, question):
    return next((hit.clause.text for hit in hits(searcher, entries, question)), None)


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
    write_embedder(ENGLISH.folder(home / "models"))
    yield by_words
    by_words.close()


def test_the_clause_with_the_rarest_words_comes_first(by_words):
    found = best(by_words, [entry(LEASE)], "Who is repairing a window?")
    assert found == "3. The tenant repairs the windows."


@pytest.mark.parametrize(
    ("other", "wanted", "question"),
    [
        ("租户每月支付租金三千元。", "房东负责维修屋顶。", "谁维修屋顶？"),
        ("家賃は毎月三万円です。", "屋根の修理は大家が行います。", "屋根を修理するのは誰？"),
        ("The fee is payable yearly.", "Herr Müller signs for the café.", "muller CAFE"),
        ("The first fee is 1,000.", "The second fee is 12,500.", "Which fee is 12500?"),
        ("He was born in 1901.", "He died in 1980.", "When did he die?"),
        ("The house is to be sold.", "Her will names two heirs.", "What does the will say?"),
    ],
)
def test_scripts_accents_numbers_and_common_words_are_searched(by_words, other, wanted, question):
    assert best(by_words, [entry(other, "1.txt"), entry(wanted, "2.txt")], question) == wanted


def test_a_file_can_be_asked_for_by_name(by_words):
    files = [entry(f"Total due: ${n}00.", f"invoice-{n}.txt") for n in range(11, 20)]
    assert hits(by_words, files, "What is the total of invoice 17?")[0].document == "invoice-17.txt"


def test_other_documents_in_the_index_change_nothing(by_words):
    before = hits(by_words, [entry(LEASE)], "tenant roof")
    assert hits(by_words, [entry("The roof leaks badly again. " * 50, "other.txt")], "roof")
    assert hits(by_words, [entry(LEASE)], "tenant roof") == before


@given(st.text(max_size=30) | st.text('"*:^-(){}. NEARORa\0', max_size=20))
def test_a_question_is_never_taken_for_query_syntax(noise):
    searcher = Searcher(None, Path("no models"))
    assert DOG in [hit.clause.text for hit in hits(searcher, [entry(LEASE)], f"{noise} dog")]


@given(st.lists(st.sampled_from(["Word ", "x" * 90, ". ", "。", "\n", "\n\n", "Dr. ", "; ", " "])))
def test_clauses_and_sentences_are_verbatim_and_leave_nothing_out(parts):
    page = build_page(None, paragraphs("".join(parts * 4)))
    whole, text = Document("a.txt", Path("a.txt"), "", (page,)), page.text
    clauses = list(cut(whole))
    sentences = [each for c in clauses for each in sentences_between("", whole, c.start, c.end)]
    assert all(len(clause.text) <= 1.5 * LONGEST for clause in clauses)
    for parts in (clauses, sentences):
        assert all(text[p.start : p.start + len(p.text)] == p.text for p in parts)
        assert "".join("".join(p.text for p in parts).split()) == "".join(text.split())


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
        found.append((first.clause.text, notices))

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
    assert "roof" in found[0].clause.text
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
    assert best(fused, [entry(LEASE)], "Is a puppy allowed?") == DOG


def test_another_models_vectors_are_not_reused(fused, home):
    assert "dog" in best(fused, [entry(LEASE)], "puppy")
    fused.close()
    write_embedder(ENGLISH.folder(home / "models"), [("rent", "puppy")])
    assert "rent" in best(fused, [entry(LEASE)], "puppy")


@pytest.fixture(scope="module")
def real():
    searcher = Searcher(None, real_models(), threads=1)
    yield searcher
    searcher.close()


@pytest.mark.parametrize(
    ("question", "word"),
    [
        ("Are animals allowed?", "dog"),
        ("Wer repariert das Dach?", "roof"),
        ("Quand faut-il payer le loyer ?", "rent"),
        ("可以养狗吗？", "dog"),
    ],
)
def test_the_real_models_find_a_paraphrase_or_a_translation(real, question, word):
    assert word in best(real, [entry(LEASE)], question)


@pytest.mark.parametrize(
    ("question", "reads_all"),
    [
        ("Wer repariert das Dach?", True),
        ("Who mends the tenant's roof?", False),
        ("Ceiling?", False),
    ],
)
def test_the_reranker_reads_further_for_a_question_in_another_language(real, question, reads_all):
    rooms = numbered(*(f"The landlord repairs the tenant's roof over room {n}." for n in range(20)))
    found = hits(real, [entry(rooms)], question)
    assert len(found) == 20
    assert all(hit.odds is not None for hit in found) == reads_all


def test_the_real_models_prefer_the_file_with_a_word_of_the_question_in_its_name(real):
    files = [
        entry("Pay for the survey.\n\nPay for repairs.\n\nPay for insurance.", "mortgagor.txt"),
        entry("Pay for the valuation that is due in the fifth year.", "mortgagee.txt"),
    ]
    assert "valuation" in best(real, files, "What must the mortgagee pay for?")


def test_the_real_models_pass_over_small_talk(real):
    assert best(real, [entry(LEASE)], "Who invented calculus?") is None


def test_a_large_collection_is_searched_before_it_is_embedded(fused, monkeypatch):
    monkeypatch.setattr(searching, "MODEST_CLAUSES", 10)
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
    assert best(fused, [*files, entry(LEASE)], "puppy") == DOG
    assert vectors(fused) == 24


def test_a_broken_search_model_leaves_words_and_a_notice(fused, home):
    (ENGLISH.folder(home / "models") / ENGLISH.graph).write_bytes(b"broken")
    notices, found = notices_and_hits(fused, [entry(LEASE)], "roof")
    assert "roof" in found[0].clause.text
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


def test_an_index_of_the_format_before_keeps_its_documents(by_words, file):
    hits(by_words, [entry(LEASE)], "roof")
    with sqlite3.connect(file) as db:
        db.executescript("DROP TABLE facts; DROP TABLE unswept; PRAGMA user_version = 2")
    db.close()
    assert (len(by_words.index.documents()), by_words.index.with_facts()) == (1, set())
