import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from earmark.answer.stream import split_thinking
from earmark.errors import EarmarkError
from earmark.export.chat import export_chat, to_markdown
from earmark.export.markup import inert_markdown

TRICKY = "<Buyer> pays $5,000 if x<5 and y>2 & *more* | =1+1"
VIEWER = MarkdownIt("commonmark")


@pytest.mark.parametrize("suffix", [".md", ".HTML", ".json"])
def test_an_export_holds_the_branch_as_written_and_nothing_else(desk, tmp_path, suffix):
    d = desk(["Abandoned", "![x](http://localhost/a.png) <img src='b.png'> List<String>"])
    d.attach("lease.txt", "Uncited clause")
    d.ask("First")
    d.ask(TRICKY, instead_of=d.chat.head)
    out = tmp_path / f"chat{suffix}"
    export_chat(d.chat, out, print_pdf=None)
    content = out.read_text("utf-8")
    assert "Abandoned" not in content
    assert "Uncited" not in content
    if suffix == ".json":
        assert json.loads(content)["turns"][0]["question"] == TRICKY
    else:
        page = VIEWER.render(content) if suffix == ".md" else content
        assert "<img" not in page
        assert TRICKY in html.unescape(page)
        assert "List<String>" in html.unescape(page)


def test_an_export_never_overwrites_a_document_or_guesses_a_format(desk, tmp_path):
    d = desk()
    d.attach("lease.md", "Text")
    with pytest.raises(EarmarkError, match="one of this chat's documents"):
        export_chat(d.chat, d.chat.attachments[0].path, print_pdf=None)
    with pytest.raises(EarmarkError, match=r"\.md, \.html"):
        export_chat(d.chat, tmp_path / "chat.doc", print_pdf=None)


def test_a_reply_cut_inside_code_does_not_swallow_the_next_turn(desk):
    d = desk(["```python\nx = 1"])
    d.ask("Code")
    d.ask("More")
    assert "<h2>Turn 2</h2>" in VIEWER.render(to_markdown(d.chat))


@given(
    st.lists(st.sampled_from(["![a](b)", "<img src=c>", "`", "```", "\n", "\\", " ", "    ", "> "]))
)
def test_exported_markdown_never_loads_anything(parts):
    assert "<img" not in VIEWER.render(inert_markdown("".join(parts)))


def test_code_in_exported_markdown_is_left_alone():
    text = "Use `List<String>`\n\n```html\n<img src=a>\n```"
    assert inert_markdown(text) == text


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "</t", "a", " ", "\n"])), st.booleans()
)
def test_streamed_thinking_and_answer_only_ever_grow(parts, opened):
    raw = "".join(parts)
    thinking, answer = split_thinking(raw, opened=opened)
    for end in range(len(raw) + 1):
        so_far = split_thinking(raw[:end], opened=opened, final=False)
        assert thinking.startswith(so_far[0])
        assert answer.startswith(so_far[1])
