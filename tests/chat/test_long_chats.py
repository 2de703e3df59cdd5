"""Chats that outgrow the context, or lose a part."""

import pytest

LEASE = "The lease ends on 31 March. " * 10


@pytest.fixture
def d(desk):
    d = desk(context=1024)
    d.attach("lease.txt", LEASE)
    return d


def question(number):
    return f"Question {number:03}"


def test_old_turns_are_dropped_in_few_large_steps_and_documents_stay(d):
    replies = [d.ask(question(number)) for number in range(40)]
    dropped = [reply.coverage.dropped_turns for reply in replies]
    paid = [n for n in range(1, 40) if replies[n].tokens.computed > 40]
    assert paid == [n for n in range(1, 40) if dropped[n] > dropped[n - 1]]
    assert 0 < len(paid) <= 6
    assert all("no longer sees" in replies[n].notices[0] for n in paid)
    assert all(reply.tokens.reused > len(LEASE) for reply in replies[1:])
    assert LEASE in d.script.prompt
    assert question(dropped[-1]) in d.script.prompt
    assert question(dropped[-1] - 1) not in d.script.prompt


def test_a_drop_that_was_prepared_while_idle_costs_the_turn_nothing(d):
    for number in range(30):
        d.idle()
        reply = d.ask(question(number))
        assert reply.tokens.computed < 30
    assert reply.coverage.dropped_turns > 0


def test_rewinding_above_the_mark_brings_the_first_turns_back(d):
    for number in range(20):
        last = d.ask(question(number))
    assert last.coverage.dropped_turns > 2
    d.store.rewind(d.id, 2)
    assert d.ask("Again").coverage.dropped_turns == 0
    assert question(0) in d.script.prompt


def test_removing_a_middle_turn_recomputes_only_what_follows(d):
    first = d.ask("Alpha").tokens
    d.ask("Heron")
    d.ask("Omega")
    d.store.remove_turn(d.id, 2)
    reply = d.ask("Next")
    assert [turn.question for turn in d.chat.branch] == ["Alpha", "Omega", "Next"]
    assert "Heron" not in d.script.prompt
    assert reply.tokens.reused > first.prompt + first.generated
    assert (reply.turn, d.store.summaries()[0].turns, d.chat.branches) == (3, 3, 2)


def test_removing_a_document_recomputes_only_what_follows(d):
    d.attach("memo.txt", "The code word is heron.")
    d.attach("note.txt", "Rent is due monthly.")
    d.idle()
    d.controller.detach(d.id, "memo.txt")
    assert d.ask("Well?").tokens.reused > len(LEASE)
    assert "Rent is due monthly." in d.script.prompt
