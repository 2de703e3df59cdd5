import dataclasses
import json

from earmark.engine.blocks import BlockStore
from earmark.gui.widgets.theme import DARK, LIGHT
from earmark.settings import Settings, load_settings


def test_every_setting_can_be_changed_and_restored(user, paths):
    wanted = Settings(
        device="cpu", context=1024, threads=2, temperature=0.7, top_p=0.5, top_k=5, seed=0,
        max_tokens=3, system_prompt="Be brief.", thinking=True, grounding="whole",
        saved_cache=False, cache_limit_bytes=1_500_000_000,
    )  # fmt: skip
    user.click("Settings")
    numbers = {"Context": 1024, "Threads": 2, "Temperature": 0.7, "Top-p": 0.5, "Top-k": 5}
    for name, value in (numbers | {"Seed": 0, "Longest reply": 3, "Limit": 1.5}).items():
        user.field(name).setValue(value)
    user.field("Device").setCurrentText("CPU")
    user.field("Documents").setCurrentText("Whole documents only")
    user.field("System prompt").setPlainText("Be brief.")
    user.field("Thinking").click()
    user.field("Saved cache").click()
    user.click("Save")
    assert load_settings(paths.settings) == wanted

    user.click("Settings")
    user.click("Restore defaults")
    user.click("Save")
    assert json.loads(paths.settings.read_text()) == {}


def test_a_new_reply_length_applies_to_the_next_reply_without_a_reload(user, script):
    user.ask("First")
    script.replies = ["Far too long"]
    user.click("Settings")
    user.field("Longest reply").setValue(3)
    user.click("Save")
    turn = user.ask("Second")
    assert turn.reply.toPlainText() == "Far"
    assert "reached its length limit" in user.words(turn)
    assert len(script.engines) == 1


def test_saving_leaves_untouched_values_exactly_as_they_were(launch, paths):
    user = launch(temperature=0.125, cache_limit_bytes=0)
    before = load_settings(paths.settings)
    user.click("Settings")
    user.field("Top-k").setValue(7)
    user.click("Save")
    assert load_settings(paths.settings) == dataclasses.replace(before, top_k=7)


def test_the_theme_recolours_the_window_and_the_replies_in_it(user, script):
    script.replies = ["[link](https://example.org)"]
    reply = user.ask("Q").reply
    for name, colours in (("Dark", DARK), ("Light", LIGHT)):
        user.click("Settings")
        user.field("Theme").setCurrentText(name)
        user.click("Save")
        assert user.window.grab().toImage().pixelColor(1270, 790).name() == colours.page
        link = reply.document().find("link").charFormat()
        assert link.foreground().color().name() == colours.accent


def test_clearing_the_cache_leaves_the_chat(user, paths, tmp_path):
    (tmp_path / "notes.txt").write_text("A sentence to read. " * 30)
    user.drop(tmp_path / "notes.txt")
    user.ask("Q")
    assert BlockStore(paths.blocks).size() > 0
    user.click("Settings")
    user.field("Sections").setCurrentIndex(3)
    assert user.sees("kB of")
    user.click("Clear the cache")
    assert user.sees("0 bytes of")
    assert user.transcript() == [("Q", "OK")]
