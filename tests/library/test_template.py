import datetime
from pathlib import Path

import pytest
from tests import tiny
from tests.library import real
from tests.library.folders import edit_json

from earmark.errors import EarmarkError
from earmark.library import catalog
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


SYSTEM, USER = "<|im_start|>system\n", "<|im_end|>\n<|im_start|>user\n"
THINKING = "<|im_end|>\n<|im_start|>assistant\n<think>\n"
ANSWERING = THINKING + "\n</think>\n"


@pytest.fixture(scope="module", params=["imitation", "published"])
def smollm3(request):
    if request.param == "imitation":
        return template(tiny.FLAGGED_TEMPLATE)
    from huggingface_hub import hf_hub_download

    entry = catalog.find("smollm3-3b")
    place = {"revision": entry.revision, "local_dir": real.FOLDER / ".smollm3-template"}
    path = hf_hub_download(entry.repository, "chat_template.jinja", **place)
    return template(Path(path).read_text("utf-8"))


def test_smollm3_gets_a_closed_system_message_with_no_date_and_no_thinking(smollm3):
    assert smollm3.glue(["system", "user"]) == [SYSTEM, USER, ANSWERING]
    assert smollm3.notes == ()


def test_asking_smollm3_to_think_changes_only_how_the_reply_opens(smollm3):
    roles = ["system", "user", "assistant", "user"]
    assert smollm3.glue(roles) == [SYSTEM, USER, ANSWERING, USER, ANSWERING]
    assert smollm3.glue(roles, thinking=True) == [SYSTEM, USER, ANSWERING, USER, THINKING]
    assert smollm3.drops_thinking


def test_smollm3_takes_no_system_message_or_a_late_one(smollm3):
    assert smollm3.glue(["user"]) == [SYSTEM + USER, ANSWERING]
    assert smollm3.glue(["user", "system", "user"]) == [SYSTEM + USER, USER, USER, ANSWERING]


def test_a_late_system_message_keeps_its_role_where_the_template_has_a_place_for_it():
    assert template(tiny.TEMPLATE).glue(["user", "system", "user"])[1].endswith(SYSTEM)


def test_a_template_that_writes_the_date_is_given_a_fixed_day_and_says_so():
    dated = template("{{ strftime_now('%Y') }}" + tiny.TEMPLATE)
    assert dated.glue(["user"])[0].startswith("2020")
    assert "today's date" in dated.notes[0]
