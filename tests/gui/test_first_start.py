"""From an empty home to a cited answer, against a stand-in for the hub."""

import re
import shutil
import time
from types import SimpleNamespace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QProgressBar
from tests.gui.test_reviews import start as start_review
from tests.library import test_download
from tests.scripted import install_tiny
from tests.search.meaning import write_embedder

from earmark.documents.batch import read_paths
from earmark.gui.locking import Locking
from earmark.gui.models import models_page
from earmark.gui.state import sample
from earmark.gui.widgets.controls import Tile
from earmark.library import catalog, search_models
from earmark.library.search_models import ENGLISH
from earmark.library.sources import ConnectionFailed
from earmark.progress import Progress
from earmark.search.finder import Finder

checkpoint, hub, point_at = test_download.checkpoint, test_download.hub, test_download.point_at
GB, WEIGHTS = 10**9, test_download.WEIGHTS
LIMIT = "The Supplier's total liability is limited to £750,000 in each Contract Year."


@pytest.fixture(autouse=True)
def computer(monkeypatch):
    free = SimpleNamespace(memory=64 * GB, free=500 * GB)
    monkeypatch.setattr(models_page, "free_memory", lambda: free.memory)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: free)
    return free


@pytest.fixture
def lease(tmp_path):
    (file := tmp_path / "lease.txt").write_text(
        "1. The rent is 900 pounds a month.\n\n2. No pets may be kept in the flat.\n"
    )
    return file


def passages(user):
    return [t for t in user.all(Tile) if t.accessibleName().startswith("Passage")]


def model_arrives(user, paths):
    install_tiny(paths)
    user.window.workspace.models_changed.emit()
    user.wait(lambda: not user.window.conversation.waiting.chats)
    user.answered()


def test_one_download_survives_a_restart_and_ends_in_a_cited_answer(
    launch, hub, checkpoint, script, monkeypatch, tmp_path
):
    monkeypatch.setattr(search_models, "USUAL", (ENGLISH,))
    embedder = write_embedder(tmp_path / "embedder")
    names = (ENGLISH.graph, "tokenizer.json")
    hub.repositories[ENGLISH.repository.id] = {n: (embedder / n).read_bytes() for n in names}
    hub.publish(catalog.find(catalog.DEFAULT).repository, checkpoint)
    hub.faults[WEIGHTS] = ["stall"]
    user = launch()
    assert hub.requests == []

    user.qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Space)
    user.click("Try the sample contract")
    user.click(sample.QUESTIONS[0])
    assert "£750,000" in user.words(user.wait(lambda: passages(user))[0])
    assert user.sees("as soon as the model is ready") and user.sees("Downloading: ")
    user.wait(hub.stalled.is_set)
    assert ENGLISH.is_installed(user.window.workspace.paths.models)
    user.click("Reviews")
    assert user.named("Download", kind=QProgressBar)

    user.wait(lambda: any(f.stat().st_size for f in tmp_path.rglob(f"{WEIGHTS}.*.part")))
    script.replies = [LIMIT]
    user = launch()
    assert user.editor.toPlainText() == ""
    user.wait(lambda: user.window.conversation.turns)
    turn = user.answered()
    assert hub.starts(WEIGHTS)[-1] > 0
    assert (turn.turn.question, turn.turn.text) == (sample.QUESTIONS[0], LIMIT)
    assert not user.window.install_strip.isVisible()
    source = turn.turn.reply.sources[0]
    assert source.section.startswith("7") and source.page == 3
    user.click(user.all(Tile, turn)[0].accessibleName())
    assert user.wait(user.page.pane.viewer.pages.isVisible)
    assert user.named(sample.QUESTIONS[1]) and not user.named(sample.QUESTIONS[0])


def test_the_first_page_has_one_model_with_its_whole_size_time_and_space(launch):
    user = launch()
    Locking(user.window)
    words = user.words()
    assert [entry.title for entry in catalog.entries() if entry.title in words] == ["SmolLM3 3B"]
    for fact in ("One download of 7.6 GB", "13 minutes at 100 Mbit/s", "10.1 GB of free disk"):
        assert fact in words
    assert "token" not in words and "encrypt" not in words
    user.click("New chat")
    assert user.sees("can encrypt")
    user.click("Get a model")
    assert user.named("Download 7.6 GB")


def test_a_small_computer_is_told_why_it_gets_a_smaller_model(launch, computer):
    computer.memory = 2 * GB
    assert "It suits the 2.0 GB of memory" in launch().words()


def test_a_full_disk_and_no_network_are_told_in_place_and_can_be_retried(
    launch, computer, monkeypatch
):
    def offline(*_, **__):
        tries.append(1)
        raise ConnectionFailed("No route.")

    tries, computer.free = [], 4 * GB
    monkeypatch.setattr(search_models, "add", offline)
    user = launch()
    assert user.sees("needs 10.1 GB of free disk space, and there is 4.0 GB")
    user.click("Download 7.6 GB")
    user.wait(lambda: user.named("Try again"))
    assert not tries
    computer.free = 500 * GB
    user.click("Try again")
    assert user.sees("Check that this computer is online")
    user.click("New chat")
    assert user.sees("Check that this computer is online", user.window.install_strip)
    user.click("Try again")
    user.wait(lambda: len(tries) == 2)


def test_a_paused_download_stays_paused_after_a_restart_and_can_be_discarded(
    launch, hub, paths, monkeypatch
):
    monkeypatch.setattr(search_models, "USUAL", (ENGLISH,))
    hub.repositories[ENGLISH.repository.id] = {ENGLISH.graph: bytes(10**7), "tokenizer.json": b"{}"}
    hub.faults[ENGLISH.graph] = ["stall"]
    user = launch()
    user.click("Download 6.2 GB")
    user.wait(lambda: any(f.stat().st_size == 6 * 10**6 for f in paths.models.rglob("*.part")))
    user.click("Pause")
    user.sees("Paused at 6 MB of 6.2 GB")
    user = launch()
    assert user.sees("Paused at 6 MB of 6.2 GB") and user.named("Resume")
    user.click("Other models")
    user.click("Discard")
    user.wait(lambda: not ENGLISH.work_folder(paths.models).exists())
    assert launch().named("Download 6.2 GB")


def test_waiting_questions_use_a_search_model_that_arrives_and_are_answered_in_order(
    launch, lease, paths, script
):
    user = launch()
    user.click("New chat")
    user.drop(lease)
    user.send("Puppy?")
    assert user.sees("No passage has these words.")
    write_embedder(ENGLISH.folder(paths.models))
    user.window.workspace.models_changed.emit()
    assert "No pets" in user.words(user.wait(lambda: passages(user))[0])
    user.click(passages(user)[0].accessibleName())
    assert user.page.pane.isVisible()

    user.send("Never mind")
    user.send("Two lines,\n\nand the rent?")
    user.click("Take back", list(user.page.next_questions.views.values())[1])
    assert user.editor.toPlainText() == "Never mind"
    user = launch()
    assert user.editor.toPlainText() == "Never mind"
    assert "Puppy" not in paths.remembered.read_text()
    script.replies = ["No.", "900 pounds."]
    model_arrives(user, paths)
    turns = user.window.conversation.turns
    asked = [("Puppy?", "No."), ("Two lines,\n\nand the rent?", "900 pounds.")]
    assert [(turn.question, turn.text) for turn in turns] == asked
    assert launch().editor.toPlainText() == "Never mind"


def test_matches_by_words_are_shown_while_the_search_models_are_slow(launch, lease, monkeypatch):
    def never_ends(finder, *_):
        while True:
            yield Progress("Preparing search by meaning")
            time.sleep(0.05)
            finder._tick()

    monkeypatch.setattr(Finder, "find", never_ends)
    user = launch()
    user.window.start_page.dropped.emit([lease])
    user.send("What is the rent?")
    assert "900 pounds" in user.words(user.wait(lambda: passages(user))[0])


def test_a_deleted_chats_question_is_not_asked_and_a_temporary_ones_is_not_stored(
    launch, paths, script
):
    user = launch()
    user.click("New chat")
    user.send("Deleted?")
    user.menu("Delete")
    user.click("New temporary chat")
    user.send("Passing?")
    assert "waiting" not in paths.remembered.read_text()
    model_arrives(user, paths)
    assert len(script.prompts) == 1 and "Passing?" in script.prompt
    user.click("Undo")
    assert user.editor.toPlainText() == "Deleted?"


def test_a_review_waits_for_the_model(launch, lease, paths):
    user = launch()
    (folder := lease.parent / "leases").mkdir()
    lease.rename(folder / lease.name)
    start_review(user, folder)
    assert user.sees("starts as soon as there is a model")
    install_tiny(paths)
    user.window.workspace.models_changed.emit()
    assert user.sees("1 of 1")


def test_the_help_menu_opens_the_sample_in_a_chat_of_its_own(user):
    user.ask("Q")
    user.menu("Try the sample contract")
    assert all(user.wait(lambda q=question: user.named(q)) for question in sample.QUESTIONS)
    assert not user.window.conversation.turns and user.sees("4 pages")


def test_the_samples_pdf_says_all_that_its_source_does():
    (document,) = read_paths([sample.CONTRACT]).documents
    text = " ".join(" ".join(page.text for page in document.pages).split())
    for line in (sample.CONTRACT.parent / "contract.md").read_text(encoding="utf-8").splitlines():
        assert " ".join(re.sub("[#|]", " ", line).split()) in text
