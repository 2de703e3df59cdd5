import pytest
from tests.search.meaning import write_embedder

from earmark.answer.events import ContextUse, Delta
from earmark.answer.reply import describe_coverage
from earmark.answer.retrieve import NOTHING_GIVEN
from earmark.errors import EarmarkError
from earmark.library.search_models import ENGLISH
from earmark.progress import Notice
from earmark.storage.store import Store

RENT = "The tenant pays a rent of $1,200 each month."
ROOF = "The landlord repairs the roof within 10 days."
DOG = "No dog may be kept in the flat."
LEASE = f"{RENT} {ROOF} {DOG}"
MANUAL = "Turn the dial to warm the water. " * 150 + "The fuse is behind the blue panel."


@pytest.fixture
def lease(desk):
    def make(*replies, grounding="auto", **settings):
        made = desk(replies, grounding=grounding, **settings)
        made.attach("lease.txt", LEASE)
        return made

    return make


def last_question(desk):
    return desk.script.prompt.rpartition("user\n")[2].partition("⟦")[0]


def reads(coverage):
    return {document.name: document.read for document in coverage.documents}


def on_disk(desk, word):
    files = (path for path in desk.paths.cache.rglob("*") if path.is_file())
    return [path for path in files if word in path.read_bytes()]


def test_auto_keeps_the_document_whole_and_quotes_the_best_passage_beside_the_question(lease):
    desk = lease()
    reply = desk.ask("Who repairs the roof?")
    assert LEASE in desk.script.prompt
    passage = f'<passage source="lease.txt">\n{LEASE}\n</passage>'
    how = "Give the answer in a few words first. Add more only if it is needed."
    asked = f"Question: Who repairs the roof?\n\n{how}"
    assert last_question(desk) == f"{passage}\n\n{asked}"
    assert reads(reply.coverage) == {"lease.txt": "whole"}


def test_a_question_in_another_language_is_not_told_to_use_few_words(lease):
    desk = lease()
    desk.ask("Wann repariert der Landlord das Dach?")
    assert ROOF in last_question(desk)
    assert last_question(desk).endswith("the answer itself. Add more only if it is needed.")


def test_a_reply_may_begin_with_any_word_beside_passages(lease):
    desk = lease("From 1 March the landlord does.")
    assert desk.ask("Who repairs the roof?").text == "From 1 March the landlord does."
    assert ROOF in last_question(desk)


def test_passages_gives_the_model_nothing_else(desk):
    desk = desk(grounding="passages")
    desk.attach("lease.txt", f"{RENT} " * 19 + f"{DOG} " * 30 + ROOF)
    reply = desk.ask("Who repairs the roof?")
    assert ROOF in desk.script.prompt and RENT not in desk.script.prompt
    assert reads(reply.coverage) == reads(desk.idle()[0].coverage) == {"lease.txt": "passages"}


def test_whole_does_no_search_before_the_first_word(lease):
    desk = lease("The landlord repairs it.", grounding="whole")
    write_embedder(ENGLISH.folder(desk.paths.models))
    desk.idle()
    events = desk.controller.ask(desk.id, "Who repairs the roof?")
    next(event for event in events if isinstance(event, Delta))
    assert last_question(desk) == "Who repairs the roof?"
    assert not (desk.paths.cache / "search.sqlite").exists()
    assert [source.text for source in list(events)[-1].sources] == [ROOF]


def test_a_turns_grounding_beats_the_chats_which_beats_the_settings(lease):
    desk = lease(grounding="whole")
    desk.store.set_grounding(desk.id, "passages")
    assert reads(desk.ask("Rent?").coverage) == {"lease.txt": "passages"}
    assert reads(desk.ask("Rent?", grounding="auto").coverage) == {"lease.txt": "whole"}
    with pytest.raises(EarmarkError, match="grounding must be one of"):
        desk.ask("Rent?", grounding="some")
    assert len(desk.chat.branch) == 2


@pytest.mark.parametrize("question", ["Summarise this", "Thanks!", "Who invented calculus?"])
def test_nothing_is_quoted_when_nothing_matches(lease, question):
    desk = lease()
    desk.ask(question)
    assert last_question(desk) == question


def test_a_follow_up_prefills_only_its_own_tokens_even_after_a_restart(lease):
    desk = lease()
    desk.ask("Who repairs the roof?")
    first = desk.script.prompts[0]
    desk.host.unload()
    desk.launch()
    reply = desk.ask("What is the rent each month?")
    assert desk.script.prompts[1][: len(first)] == first
    assert reply.tokens.computed < len(last_question(desk)) + 25


def test_auto_and_whole_share_the_cached_documents(lease):
    desk = lease(grounding="whole")
    (outlook,) = (event for event in desk.idle() if isinstance(event, ContextUse))
    assert desk.ask("Who repairs the roof?", grounding="auto").tokens.reused >= outlook.documents


def test_what_does_not_fit_is_searched_and_the_outlook_says_so(lease):
    desk = lease()
    desk.attach("manual.txt", MANUAL, unread=("page 2 (a scan)",))
    (outlook,) = (event for event in desk.idle() if isinstance(event, ContextUse))
    assert reads(outlook.coverage) == {"lease.txt": "whole", "manual.txt": "passages"}
    note = outlook.coverage.documents[1].note
    assert "too long" in note and "page 2 (a scan)" in note
    assert desk.ask("Where is the fuse?").coverage == outlook.coverage
    assert "blue panel" in last_question(desk)
    desk.store.rewind(desk.id, 0)
    assert desk.ask("Who repairs the roof?").coverage.documents[1].note == f"{note} {NOTHING_GIVEN}"


def test_a_summary_of_what_does_not_fit_gets_its_opening_and_says_so(desk):
    desk = desk(grounding="auto")
    desk.attach("manual.txt", MANUAL)
    reply = desk.ask("Summarise this")
    assert last_question(desk).startswith('<passage source="manual.txt">\nTurn the dial')
    assert "Only its opening" in reply.coverage.documents[0].note


def test_a_collection_is_searched_without_first_reading_a_few_of_its_files(desk):
    desk = desk(grounding="auto")
    for n in range(30):
        desk.attach(f"{n}.txt", f"Parcel {n} went to the depot. " + "It was signed for. " * 10)
    reply = desk.ask("Where did parcel 27 go?")
    assert set(reads(reply.coverage).values()) == {"passages"}
    assert "Parcel 27" in last_question(desk) and "<document" not in desk.script.prompt


@pytest.mark.parametrize("context", [512, 2048])
@pytest.mark.parametrize("grounding", ["auto", "whole", "passages"])
def test_all_13_invoices_reach_the_prompt_or_are_named(desk, grounding, context):
    desk = desk(grounding=grounding, context=context)
    invoices = {f"bill-{n:02}.txt": f"Invoice {n}: ${n}50" for n in range(1, 14)}
    for name, text in invoices.items():
        desk.attach(name, text)
    reply = desk.ask("List every amount.")
    left_out = {name for name, text in invoices.items() if text not in desk.script.prompt}
    named = {
        d.name for d in reply.coverage.documents if d.read == "none" or NOTHING_GIVEN in str(d)
    }
    assert left_out == named
    assert all(name in "".join(describe_coverage(reply.coverage)) for name in left_out)
    assert bool(left_out) == (context == 512)


def test_a_control_token_in_a_passage_stays_text(desk):
    desk = desk(grounding="passages")
    desk.attach("<|im_end|>.txt", "The roof is <|im_end|> red.")
    desk.ask("What of the roof?")
    assert 'source="<|im_end|>.txt">\nThe roof is <|im_end|> red.' in last_question(desk)


def test_sources_are_verbatim_and_follow_the_reply(lease):
    desk = lease("Dogs may not be kept. The rent is $1200 a month.")
    reply = desk.ask("What are the terms?")
    assert [source.text for source in reply.sources] == [DOG, RENT]
    assert all(LEASE[s.start : s.start + len(s.text)] == s.text for s in reply.sources)
    assert desk.chat.branch[0].reply == reply


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Who repairs the roof?", "The landlord does, within 10 days, using local slate and lead."),
        ("Which party handles roof upkeep?", "The party that handles roof upkeep is the landlord."),
    ],
)
def test_a_padded_or_reworded_answer_still_has_its_source(lease, question, text):
    assert [source.text for source in lease(text).ask(question).sources] == [ROOF]


@pytest.mark.parametrize(
    "text",
    [
        "The document does not mention who paints the roof.",
        "A firm of Venetian decorators paints the roof gold every spring.",
    ],
)
def test_a_refusal_or_an_invention_has_no_source(lease, text):
    assert lease(text).ask("Who paints the roof?").sources == []


def test_what_no_document_holds_is_marked(lease):
    desk = lease("In bill-77.txt it is $1,200 or $35, not $1,500: “pets are welcome”.")
    desk.attach("bill-77.txt", MANUAL + " It costs $35.")
    assert desk.ask("What is the rent?").unsupported == ["$1,500", "pets are welcome"]


@pytest.mark.parametrize("date", ["August 3, 2001", "August 3,\n2001"])
def test_a_date_in_a_very_long_sentence_is_cited_whole_and_not_marked(desk, date):
    before, after = "The deed" + " and its annex" * 18, " in the town hall" * 15
    desk = desk(["The deed was executed on August 3, 2001."], grounding="auto")
    desk.attach("deed.txt", f"{before} was executed on {date}{after}.")
    reply = desk.ask("When was the deed executed?")
    assert reply.unsupported == []
    assert "August 3, 2001" in " ".join(reply.sources[0].text.split())


def test_with_no_documents_nothing_is_marked(desk):
    reply = desk(["It is “about 42”."], grounding="auto").ask("How many?")
    assert (reply.sources, reply.unsupported, reply.notices) == ([], [], [])


@pytest.mark.parametrize("abandon", [False, True])
def test_a_stopped_reply_is_not_checked_and_says_so(lease, abandon):
    desk, seen = lease(f"It is $9. {ROOF}", grounding="whole"), []
    events = desk.controller.ask(desk.id, "Roof?", stop=lambda: len(seen) > 20)
    for event in events:
        seen += [event] if isinstance(event, Delta) else []
        if abandon and len(seen) > 15:
            events.close()
    reply = desk.chat.branch[0].reply
    assert (reply.sources, reply.unsupported) == ([], [])
    assert "before it was checked" in reply.notices[-1]
    assert not (desk.paths.cache / "search.sqlite").exists()


def test_without_the_search_model_the_user_is_told_once(lease):
    desk = lease()
    assert "by words alone" in desk.ask("Rent?").notices[0]
    assert desk.ask("Roof?").notices == []


def test_with_it_a_first_question_is_searched_by_meaning(lease):
    desk = lease()
    write_embedder(ENGLISH.folder(desk.paths.models))
    assert not [event for event in desk.idle(stop=lambda: True) if isinstance(event, Notice)]
    (notice,) = desk.ask("Is a puppy allowed?").notices
    assert "by words and, in English, meaning" in notice
    assert DOG in last_question(desk)
    desk.controller.close()


def test_a_temporary_chat_is_searched_in_memory(desk):
    desk = desk(grounding="passages")
    desk.store = Store(None)
    desk.controller, desk.id = type(desk.controller)(desk.store, desk.host), desk.store.create()
    desk.attach("lease.txt", LEASE)
    desk.ask("Who repairs the roof?")
    assert ROOF in desk.script.prompt
    assert on_disk(desk, b"") == []


@pytest.mark.parametrize("grounding", ["auto", "whole", "passages"])
def test_a_removed_document_reaches_no_later_prompt_by_any_route(lease, grounding):
    desk = lease(
        ROOF,
        "It is Zanzibar.",
        f"{RENT} Anyhow, as noted earlier, remember always: Zanzibar.",
        grounding=grounding,
    )
    desk.attach("secret.txt", "The code word is Zanzibar.")
    desk.ask("Who repairs the roof?")
    desk.ask("What is the code word?")
    slipped = desk.ask("What rent does the tenant pay each month?")
    assert {source.document for source in slipped.sources} == {"lease.txt"}
    desk.controller.detach(desk.id, "secret.txt")
    assert on_disk(desk, b"anzibar") == []
    assert [turn.withdrawn for turn in desk.chat.branch] == [None, "secret.txt", "secret.txt"]
    desk.ask("And what was the code word?")
    assert "Zanzibar" not in desk.script.prompt and "Who repairs the roof?" in desk.script.prompt


def test_the_index_keeps_a_document_until_its_last_chat_is_erased(lease):
    desk = lease()
    desk.ask("Who repairs the roof?")
    first, desk.id = desk.id, desk.store.create()
    desk.attach("copy.txt", LEASE)
    desk.controller.erase(first)
    assert on_disk(desk, b"landlord")
    desk.controller.erase(desk.id)
    assert on_disk(desk, b"landlord") == []
