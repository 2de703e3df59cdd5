"""Scripts and commands that meet too much, too little, or each other."""

import json
import sys
from types import SimpleNamespace

import pytest

import earmark as api
from earmark import EarmarkError
from earmark.settings import Settings

LONG = "Is it true that " + "the rent is high and " * 300 + "fair?"


@pytest.mark.parametrize("each", [[], ["--each"]])
def test_a_question_that_is_too_long_costs_only_its_own_cell(script, earmark, lease, each):
    (questions := lease.with_name("questions.txt")).write_text(f"Rent?\n{LONG}\nAnd the rent?")
    script.model = lambda prompt: "The rent is $900."
    options = ["--doc", lease, "--out", lease.with_name("out.xlsx"), *each]
    rows = earmark.json("review", "--questions", questions, *options)["rows"]
    assert [row["status"] for row in rows] == ["answered", "not read", "answered"]
    assert "tokens too long" in rows[1]["note"] and "larger context" in rows[1]["note"]


def test_that_cell_can_be_asked_again_with_a_larger_context(scripted, script, lease):
    review, script.model = scripted.new_review([LONG], lease).run(), lambda _: "The rent is $900."
    reviews = scripted._reviews()
    assert reviews.cells.ask_again([row.id for row in reviews.rows(review.id)]) == 1
    scripted._host.settings = Settings(device="cpu", context=8192)
    assert review.run().rows[0]["status"] == "answered"


def test_a_review_that_was_stopped_reads_a_file_as_it_began_to(scripted, lease):
    lease.write_text("The rent is $900.\n\n" + "The parties agree on all of this.\n\n" * 80)
    scripted._host.settings = Settings(device="cpu", context=8192)
    review, reviews = (
        scripted.new_review([f"Rent {n}?" for n in "abcd"], lease),
        scripted._reviews(),
    )
    list(reviews.run(review.id, stop=lambda: reviews.review(review.id).done == 2))
    read = [row.reply.coverage.documents[0].read for row in reviews.rows(review.run().id)]
    assert read == ["whole"] * 4


@pytest.mark.parametrize(
    "other",
    [lambda it: it.new_chat().ask("Next"), lambda it: it.matters(), lambda it: it.close()],
)
def test_a_stream_that_another_call_has_stopped_says_so(scripted, script, other):
    script.replies = ["A reply of several words."]
    stream = scripted.new_chat().stream("Go")
    next(stream)
    other(scripted)
    with pytest.raises(EarmarkError, match="stopped by another call"):
        next(stream)


def test_an_empty_path_in_a_script_is_not_the_working_folder(scripted, lease, monkeypatch):
    monkeypatch.chdir(lease.parent)
    chat, matter = scripted.new_chat(), scripted.new_matter("Acme", lease.parent)
    review = scripted.new_review(["Rent?"], lease)
    for call in (
        *(scripted.new_chat, scripted.import_matter, chat.add_document),
        *(review.add_documents, review.export, matter.add, matter.remove, matter.export),
        lambda path: scripted.new_chat([lease, path]),
        lambda path: scripted.new_review(["Rent?"], path),
        lambda path: scripted.new_matter("Other", path),
        lambda path: api.compare(lease, path),
    ):
        with pytest.raises(EarmarkError, match="A path is empty"):
            call("")
    assert matter.documents == ["acme/lease.txt"]


def test_a_reply_has_the_number_of_its_turn_in_the_current_branch(scripted):
    chat = scripted.new_chat()
    assert [chat.ask(question).turn for question in ("One", "Two")] == [1, 2]
    chat.remove_turn(1)
    assert (chat.last_reply.turn, chat.ask("Three").turn) == (1, 2)


@pytest.mark.parametrize(
    "command",
    [
        ["ask", "Rent?"],
        ["ask", "Rent?", "--type", "number"],
        ["extract", "fees"],
        ["review", "--questions", "questions.txt", "--out", "out.csv"],
    ],
)
def test_every_kind_of_work_says_that_the_caches_disk_is_full(
    script, earmark, lease, monkeypatch, command
):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.chdir(lease.parent)
    lease.with_name("questions.txt").write_text("Rent?")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    monkeypatch.setattr("earmark.engine.blocks.BlockStore.write", fail)
    assert earmark(*command, "--doc", lease, "--grounding", "whole") == 0
    assert earmark.err.count("No space left") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="files have no mode there")
def test_every_export_keeps_the_mode_and_the_link_of_the_file_that_it_replaces(
    scripted, lease, earmark, tmp_path
):
    tmp_path.chmod(0o755)
    chat, review = scripted.new_chat(lease), scripted.new_review(["Rent?"], lease)
    scripted.new_matter("Acme", lease)
    for suffix, command in (
        (".md", ["chats", "export", chat.id]),
        (".csv", ["reviews", "export", review.id]),
        (".csv", ["extract", "fees", "--doc", lease]),
        (".json", ["reviews", "export-set", scripted.question_sets()[0]["name"]]),
        (".html", ["compare", lease, lease]),
        (".earmark", ["matters", "export", "Acme"]),
    ):
        file, link = tmp_path / f"{'x' * 246}{suffix}", tmp_path / f"{command[0]}{suffix}"
        file.write_bytes(b"")
        file.chmod(0o600)
        link.symlink_to(file)
        assert earmark(*command, "--out", link) == 0, earmark.err
        assert link.is_symlink() and file.stat().st_size and file.stat().st_mode & 0o777 == 0o600


def test_a_scripts_log_gets_no_control_character_from_a_name(scripted, lease, caplog):
    folder = lease.parent.rename(lease.parent.with_name("a\x9b31m"))
    scripted.new_matter("One", folder)
    scripted.new_matter("Two", folder)
    assert "a\\x9b31m shares files" in caplog.text


def test_a_cell_of_an_earlier_release_keeps_its_note(scripted, script, lease):
    review = scripted.new_review(["Rent?"], lease).run()
    with scripted._reviews()._database.writing() as db:
        reply = json.loads(db.execute("SELECT reply_json FROM cells").fetchone()[0])
        del reply["remarks"]
        reply["notices"] = ["There was room for 2 of the 5 passages that were found."]
        db.execute("UPDATE cells SET reply_json = ?", (json.dumps(reply),))
    assert reply["notices"][0] in review.rows[0]["note"]
