"""What a turn costs, and what survives it."""

import pytest

from earmark.answer.events import Delta
from earmark.chat.controller import Asked
from earmark.errors import EarmarkError

GLUE = len("E\nSuser\nE\nSassistant\n")  # S and E stand for the two control tokens
LEASE = "The lease ends on 31 March. " * 25


def test_a_follow_up_prefills_only_its_message_and_the_glue(desk):
    d = desk(["In March.", "The tenant."])
    d.attach("lease.txt", LEASE)
    first, second = d.ask("When?"), d.ask("Who pays?")
    assert (first.text, second.text, second.turn) == ("In March.", "The tenant.", 2)
    assert first.tokens.computed == first.tokens.prompt > len(LEASE)
    assert second.tokens.computed == len("Who pays?") + GLUE
    assert second.tokens.reused == first.tokens.prompt + first.tokens.generated
    assert d.script.prefilled == first.tokens.computed + second.tokens.computed
    assert len(d.script.engines) == 1


def test_rewinding_makes_a_branch_and_reads_nothing_again(desk):
    d = desk()
    d.attach("lease.txt", LEASE)
    d.ask("One")
    d.ask("The code word is heron")
    d.store.rewind(d.id, 1)
    reply = d.ask("Two")
    assert "heron" not in d.script.prompt
    assert reply.tokens.computed <= len("Two") + GLUE
    assert [turn.question for turn in d.chat.branch] == ["One", "Two"]
    assert (d.chat.branches, len(d.chat.turns)) == (2, 3)


def test_regenerating_with_other_sampling_computes_one_token(desk):
    d = desk()
    d.ask("Why?")
    warmer = d.settings.overridden(temperature=1.5, top_k=3, seed=4, max_tokens=9)
    reply = d.ask("Why?", instead_of=d.chat.head, settings=warmer)
    assert (reply.tokens.computed, reply.turn, d.chat.branches) == (1, 1, 2)


def test_both_branches_are_whole_after_an_edit_ten_switches_and_a_restart(desk):
    d = desk()
    for question in "abcd":
        d.ask(question)
    original = d.chat.branch[1].id
    d.ask("B", instead_of=original)
    d.ask("C")
    edited = d.chat.branch[1].id
    for turn in [original, edited] * 5:
        d.store.switch(d.id, turn)
    d.launch()
    assert [turn.question for turn in d.chat.branch] == list("aBC")
    d.store.switch(d.id, original)
    assert [turn.question for turn in d.chat.branch] == list("abcd")


def test_the_question_is_stored_first_and_the_reply_as_it_grows(desk):
    d = desk(["Slowly"])
    events = d.controller.ask(d.id, "Kept?")
    assert isinstance(next(events), Asked)
    assert [turn.question for turn in d.chat.branch] == ["Kept?"]
    assert not d.script.engines
    next(event for event in events if isinstance(event, Delta))
    assert (d.chat.branch[0].text, d.chat.branch[0].finish) == ("S", None)


@pytest.mark.parametrize("after", range(1, 22))
def test_a_stop_inside_a_character_leaves_screen_and_store_agreeing(desk, after):
    text = "👩‍⚖️ 𠮷 €"
    d = desk([text])

    def stop():
        return bool(d.script.prompts) and (
            len(d.script.engines[0].runtime.tokens) >= len(d.script.prompts[0]) + after
        )

    *events, reply = d.controller.ask(d.id, "Who?", stop=stop)
    shown = "".join(event.text for event in events if isinstance(event, Delta))
    assert (
        shown
        == reply.text
        == d.chat.branch[0].text
        == text.encode()[:after].decode(errors="ignore")
    )
    assert reply.finish == "cancelled"
    d.ask("Go on")
    assert "\ufffd" not in d.script.prompt


def test_a_stop_while_reading_keeps_what_was_read(desk):
    d = desk()
    d.attach("lease.txt", LEASE)
    stopped = d.ask("When?", stop=lambda: d.script.prefilled > 0)
    assert (stopped.finish, stopped.text, stopped.seconds.first_token) == ("cancelled", "", None)
    d.launch()
    assert d.ask("When?").tokens.restored == stopped.tokens.computed > 0


def test_leaving_a_reply_early_stores_what_was_seen(desk):
    d = desk(["abcdef"])
    events = d.controller.ask(d.id, "Spell")
    next(event for event in events if event == Delta("c"))
    events.close()
    assert (d.chat.branch[0].text, d.chat.branch[0].finish) == ("abc", "cancelled")


def test_a_failure_is_kept_on_its_turn_and_the_next_turn_works(desk):
    d = desk([EarmarkError("Memory ran out."), "Fine."])
    with pytest.raises(EarmarkError, match="Memory ran out"):
        d.ask("One")
    assert d.ask("Two").text == "Fine."
    assert [turn.error for turn in d.chat.branch] == ["Memory ran out.", None]


def test_a_reply_that_starts_another_turn_ends_there(desk):
    reply = desk(["Yes.<|im_start|>user\nPay me"]).ask("Well?")
    assert (reply.text, reply.finish) == ("Yes.", "stop")


def test_a_reply_that_fills_the_context_says_so(desk):
    reply = desk(["x" * 300], context=128).ask("Go")
    assert reply.finish == "length"
    assert reply.tokens.prompt + reply.tokens.generated == 128
    assert "filled the model's context" in reply.notices[-1]


def test_reading_ahead_leaves_only_the_question(desk):
    d = desk()
    d.attach("lease.txt", LEASE)
    d.idle()
    assert d.ask("When?").tokens.computed == len("When?E\nSassistant\n")


def test_a_model_that_cannot_rewind_replays(desk):
    d = desk(rewinds=False)
    d.ask("One")
    assert d.ask("Two").tokens.computed == len("Two") + GLUE
    d.store.rewind(d.id, 1)
    replayed = d.ask("Three").tokens
    assert replayed.computed == replayed.prompt


def test_a_model_that_cannot_carry_its_cache_never_reads_again_in_mid_reply(desk):
    d = desk(["x" * 1000], rewinds=False)
    reply = d.ask("Go")
    assert (reply.tokens.generated, reply.tokens.computed) == (1000, d.script.prefilled)


def test_a_chat_that_is_deleted_in_mid_reply_ends_in_a_plain_error(desk):
    d = desk(["abc"])
    events = d.controller.ask(d.id, "Spell")
    next(event for event in events if isinstance(event, Delta))
    d.store.erase(d.id)
    with pytest.raises(EarmarkError, match="was deleted"):
        list(events)
