"""Thinking has a limit of its own. Each run of the engine takes one reply from the script."""

from earmark.library.sampling_defaults import SamplingDefaults


def test_a_thought_is_ended_at_its_limit_and_the_answer_gets_its_whole_length(desk):
    d = desk(["<think>" + "m" * 99, "x" * 99], thinking=True, thinking_tokens=11, max_tokens=20)
    reply = d.ask("Why?")
    assert (reply.thinking, reply.text, reply.finish) == ("m" * 10, "x" * 20, "length")
    assert reply.notices == ["Thinking reached its limit of 11 tokens, and was ended there."]
    assert reply.tokens.prompt == len(d.script.prompts[0])
    assert d.script.prefilled < reply.tokens.prompt + 10
    assert d.ask("Sure?").tokens.reused == reply.tokens.prompt + reply.tokens.generated


def test_a_thought_may_be_longer_than_the_longest_reply(desk):
    d = desk(["<think>mmmmmmmmm", "mm</think>xxxxx", "x" * 99], thinking=True, max_tokens=8)
    reply = d.ask("Why?")
    assert (reply.thinking, reply.text, reply.notices) == ("m" * 9, "x" * 8, [])


def test_a_model_that_does_not_think_keeps_to_the_longest_reply(desk):
    reply = desk(["x" * 99], thinking=True, max_tokens=8).ask("Why?")
    assert (reply.text, reply.finish) == ("x" * 8, "length")


def test_a_short_context_keeps_room_for_the_answer(desk):
    reply = desk(["<think>" + "m" * 300, "Yes."], thinking=True, context=256).ask("Why?")
    assert (reply.text, reply.finish) == ("Yes.", "stop")


def test_sampling_is_the_models_own_except_where_the_user_has_chosen(desk):
    d, used = desk(top_k=7), []
    engine = d.host.load(lambda: False).engine
    run = engine.run
    engine.run = lambda job, stop: used.append(job.sampling) or run(job, stop)
    d.ask("Why?")
    assert (used[0].temperature, used[0].top_k) == (SamplingDefaults().temperature, 7)
