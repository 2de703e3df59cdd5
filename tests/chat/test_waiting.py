"""With `auto`, nobody waits for a long read."""

import pytest

from earmark.engine.pace import Pace

MANUAL = "Turn the dial to warm the water. " * 30 + "The fuse is behind the blue panel."


@pytest.fixture
def manual(desk, monkeypatch):
    def make(seconds_a_token, grounding="auto"):
        def seconds(pace, start, end):
            return (end - start) * seconds_a_token if pace._slices else None

        monkeypatch.setattr(Pace, "seconds", seconds)
        made = desk(grounding=grounding, context=4096)
        made.attach("manual.txt", MANUAL)
        return made

    return make


def test_a_slow_read_gives_way_to_passages_until_it_has_been_done_while_idle(manual):
    desk = manual(0.2)
    reply = desk.ask("Where is the fuse?")
    (covered,) = reply.coverage.documents
    assert covered.read == "passages" and "would take about 3 minutes" in covered.note
    assert "blue panel" in desk.script.prompt and "<document" not in desk.script.prompt
    assert desk.script.prefilled <= reply.tokens.prompt + 48
    desk.idle()
    assert desk.ask("And the dial?").coverage.documents[0].read == "whole"


def test_what_is_saved_counts_as_read(manual):
    desk = manual(0.2)
    desk.idle()
    desk.host.unload()
    desk.launch()
    reply = desk.ask("Where is the fuse?")
    assert reply.coverage.documents[0].read == "whole" and reply.tokens.restored > len(MANUAL)


@pytest.mark.parametrize(("seconds", "grounding"), [(0.001, "auto"), (0.2, "whole")])
def test_a_quick_read_or_a_chosen_one_is_done_and_counted_once(manual, seconds, grounding):
    desk = manual(seconds, grounding)
    reply = desk.ask("Where is the fuse?")
    assert reply.coverage.documents[0].read == "whole"
    assert reply.tokens.computed == reply.tokens.prompt == desk.script.prefilled
