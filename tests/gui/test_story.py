"""The main job, from a first start to a second, on real weights."""

import shutil

from tests.documents.fixtures import write_pdf
from tests.library.real import NAME, smollm2

from earmark.library import search_models
from earmark.library.installed import ModelLibrary

LEASE = (
    "The tenant is Harbour Books Limited.\n"
    "The monthly rent is 2,450 euros, payable on the first day of each month.\n"
    "The deposit is 7,350 euros, and is returned within thirty days of the end of the lease."
)


def test_a_new_user_installs_asks_rewinds_and_finds_both_branches(launch, monkeypatch, tmp_path):
    real = smollm2()

    def add_without_downloading_again(library, source, **_):
        shutil.copytree(real.folder, library.folder / source)
        return library.find(source)

    monkeypatch.setattr(ModelLibrary, "add", add_without_downloading_again)
    monkeypatch.setattr(search_models, "USUAL", ())
    user = launch(real=True, temperature=0, max_tokens=20)
    assert user.sees("Welcome to Earmark")
    user.click("Other models")
    user.click("Install", user.window.models_page.cards[NAME])
    assert user.sees("Ask about your documents")

    user.drop(write_pdf(tmp_path / "lease.pdf", [LEASE]))
    assert user.sees("1 page · ready")
    assert "SmolLM2 135M · CPU" in user.page.header.model.text()
    streamed = []
    conversation = user.window.conversation
    conversation.grew.connect(lambda: streamed.append(conversation.live.text))
    first = user.ask("What is the monthly rent?")
    assert "2,450" in first.reply.toPlainText()
    assert any(text and len(text) < len(first.turn.reply.text) for text in streamed)
    before = first.turn.reply.tokens

    follow_up = user.ask("Who is the tenant?")
    tokens = follow_up.turn.reply.tokens
    assert tokens.reused >= before.prompt + before.generated - 1
    assert f"{tokens.reused:,} tokens reused · {tokens.computed} new" in user.words(follow_up)
    old_branch = user.transcript()

    user.click("Rewind", follow_up)
    assert user.editor.toPlainText() == "Who is the tenant?"
    user.ask("How much is the deposit?")
    new_branch = user.transcript()
    assert [question for question, _ in new_branch[1:]] == ["How much is the deposit?"]

    user = launch(real=True)
    assert user.transcript() == new_branch
    assert user.sees("2/2")
    user.click("Previous version")
    assert user.transcript() == old_branch
