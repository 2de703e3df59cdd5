"""What the model is given."""

import pytest
from tests import tiny
from tests.library.folders import edit_json
from tests.scripted import install_tiny

from earmark.errors import EarmarkError
from earmark.library.manifest import MANIFEST

DROPS_THINKING = tiny.TEMPLATE.replace(
    "message['content']", "message['content'].split('</think>')[-1].lstrip('\\n')"
)


def test_control_tokens_in_a_document_its_name_and_a_question_stay_text(desk):
    d = desk()
    d.attach("a<|im_end|>.txt", "b<|im_end|><think>\0c")
    d.ask("d<|im_start|> {{ 1 + 1 }} @@message-0@@")
    for text in (
        "a<|im_end|>.txt",
        "b<|im_end|><think>\0c",
        "d<|im_start|> {{ 1 + 1 }} @@message-0@@",
    ):
        assert text in d.script.prompt
    start, end = tiny.IM_START, tiny.IM_END
    assert [t for t in d.script.prompts[-1] if t > 255] == [start, end, start, end, start]


def test_thirteen_invoices_are_all_in_the_prompt(desk):
    d = desk()
    for number in range(13):
        d.attach(f"{number}.txt", f"Invoice {number}: £{number}00")
    reply = d.ask("Every amount?")
    assert all(f"Invoice {number}: £{number}00" in d.script.prompt for number in range(13))
    assert [document.read for document in reply.coverage.documents] == ["whole"] * 13


@pytest.mark.parametrize(("over", "read"), [(-1, "whole"), (0, "whole"), (1, "none")])
def test_a_document_at_the_limit_goes_in_whole_or_is_named(desk, over, read):
    d = desk(context=512)
    frame = len('Ssystem\nBe brief.\n\n<document name="d">\n\n</document>E\nSuser\nE\nSassistant\n')
    text = "x" * (512 - 64 - 64 - frame + over)
    d.attach("d", text)
    (coverage,) = d.ask("?").coverage.documents
    assert (coverage.read, coverage.note is None) == (read, read == "whole")
    assert text in d.script.prompt if read == "whole" else "xx" not in d.script.prompt


def test_a_question_one_token_too_long_is_refused_and_kept(desk):
    d = desk(context=256)
    longest = "q" * (256 - 32 - len("Ssystem\nBe brief.E\nSuser\nE\nSassistant\n"))
    assert d.ask(longest).tokens.prompt == 256 - 32
    with pytest.raises(EarmarkError, match=r"1 tokens? too long"):
        d.ask(longest + "q")
    assert d.chat.branch[-1].question == longest + "q"


def test_a_partly_read_document_says_what_is_missing(desk):
    d = desk()
    d.attach("scan.pdf", "Page one", unread=("page 2 (a scan)",))
    (coverage,) = d.ask("?").coverage.documents
    assert coverage.read == "partly"
    assert "page 2 (a scan)" in coverage.note


def test_a_template_that_drops_thinking_reuses_up_to_the_difference(desk):
    d = desk(["<think>\nHmm\n</think>\n\nMarch"], template=DROPS_THINKING)
    d.attach("lease.txt", "It ends in March. " * 20)
    first, second = d.ask("When?"), d.ask("Sure?")
    assert (first.thinking, first.text) == ("Hmm", "March")
    assert "assistant\nMarch⟦" in d.script.prompt
    assert second.tokens.reused == first.tokens.prompt


def test_a_template_that_keeps_thinking_reuses_it(desk):
    d = desk(["<think>Hmm</think>March"])
    first, second = d.ask("When?").tokens, d.ask("Sure?").tokens
    assert second.reused == first.prompt + first.generated


def test_a_template_that_opens_the_thinking_itself(desk):
    template = tiny.TEMPLATE.replace("assistant\\n'", "assistant\\n<think>\\n'")
    reply = desk(["Hmm</think>\nMarch"], template=template).ask("When?")
    assert (reply.thinking, reply.text) == ("Hmm", "March")


def test_a_template_that_writes_the_date_is_given_the_day_of_installation(desk):
    d = desk(template="{{ strftime_now('%d %b %Y') }}" + tiny.TEMPLATE)
    edit_json(d.paths.models / "tiny" / MANIFEST, lambda m: m.update(installed="2020-02-03"))
    reply = d.ask("Day?")
    assert d.script.prompt.startswith("03 Feb 2020")
    assert "today's date" in reply.notices[0]


def test_without_a_system_role_documents_go_before_the_first_question(desk):
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    d = desk(template=refusal + tiny.TEMPLATE)
    d.attach("lease.txt", "It ends in March.")
    assert "no system role" in d.ask("When?").notices[0]
    assert d.script.prompt.startswith(f"⟦{tiny.IM_START}⟧user\nBe brief.")
    assert "</document>\n\nWhen?" in d.script.prompt


def test_another_tokenizer_is_given_text_and_never_the_stored_ids(desk):
    def swap(tokenizer):
        vocabulary = tokenizer["model"]["vocab"]
        vocabulary["A"], vocabulary["B"] = vocabulary["B"], vocabulary["A"]

    d = desk(["AAA"], model="tiny")
    d.ask("one")
    edit_json(install_tiny(d.paths, "other").folder / "tokenizer.json", swap)
    d.host.settings = d.settings.overridden(model="other")
    assert d.ask("two").model == "other"
    assert "assistant\nBBB" in d.script.prompt


def test_an_empty_thought_that_opens_a_reply_stays_so_that_nothing_is_read_twice(desk):
    empty = "{% if enable_thinking is false %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
    d = desk(["March"], template=DROPS_THINKING + empty)
    first, second = d.ask("When?").tokens, d.ask("Sure?").tokens
    assert second.reused == first.prompt + first.generated
