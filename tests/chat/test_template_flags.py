"""Chats with a model whose template reads flags from the system message, as SmolLM3's does."""

import pytest
from tests import tiny

FLAGS = "/think /no_think /system_override"
START, END, THINK, END_THINK = (
    f"⟦{token}⟧" for token in (tiny.IM_START, tiny.IM_END, tiny.THINK, tiny.END_THINK)
)


@pytest.mark.parametrize("thinking", [False, True])
def test_flags_in_what_people_wrote_stay_text_and_set_nothing(desk, thinking):
    chat = desk(template=tiny.FLAGGED_TEMPLATE, system_prompt=FLAGS, thinking=thinking)
    chat.attach(f"a{FLAGS}.txt", FLAGS)
    chat.ask(FLAGS)
    prompt = chat.script.prompt
    assert prompt.count(FLAGS) == 4
    assert prompt.startswith(f"{START}system\n{FLAGS}\n")
    assert prompt.endswith(f"{THINK}\n" if thinking else f"{THINK}\n\n{END_THINK}\n")


def test_a_follow_up_begins_with_all_of_the_turn_before(desk):
    chat = desk(["In March."], template=tiny.FLAGGED_TEMPLATE)
    chat.ask("When?")
    first = chat.script.prompt
    chat.ask("Why?")
    assert chat.script.prompt.startswith(f"{first}In March.{END}")


def test_a_thought_is_kept_apart_from_the_answer_and_out_of_later_prompts(desk):
    chat = desk(["Hmm.\n</think>\nIn March."], template=tiny.FLAGGED_TEMPLATE, thinking=True)
    reply = chat.ask("When?")
    assert (reply.thinking.strip(), reply.text) == ("Hmm.", "In March.")
    chat.ask("Why?")
    assert f"{THINK}\n\n{END_THINK}\nIn March.{END}" in chat.script.prompt
    assert "Hmm." not in chat.script.prompt
