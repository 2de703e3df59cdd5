import datetime

import pytest
from tests import tiny
from tests.library.folders import edit_json

from earmark.errors import EarmarkError
from earmark.library.template import ChatTemplate, check_template


def template(source):
    return ChatTemplate(source, {"bos_token": "<s>"}, datetime.date(2020, 1, 1))


def test_slicing_trimming_and_named_tokens_work():
    source = (
        "{{ bos_token }}{% for m in messages[::-1][::-1] %}[{{ m.content | trim }}]{% endfor %}"
    )
    assert template(source).glue(["user", "assistant"]) == ["<s>[", "][", "]"]


def test_a_template_that_ignores_the_system_message_is_adapted():
    source = "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}"
    assert "no system role" in template(source).notes[0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{% for %}", "cannot be read"),
        ("{{ messages[-1].content }}", "drops or repeats"),
        ("{{ messages.__class__.__mro__ }}", "failed"),
    ],
)
def test_an_unusable_template_is_refused_with_its_cause(source, cause):
    with pytest.raises(EarmarkError, match=cause):
        template(source)


def test_a_missing_template_is_refused(tmp_path):
    folder = tiny.write_checkpoint(tmp_path)
    edit_json(folder / "tokenizer_config.json", lambda config: config.pop("chat_template"))
    with pytest.raises(EarmarkError, match="no chat template"):
        check_template(folder)
