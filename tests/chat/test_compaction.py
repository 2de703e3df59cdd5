"""The compact cache is chosen for the chats that need it, and for no others."""

import pytest
from tests.scripted import LocalEngine, install_tiny

from earmark import graph_names
from earmark.chat.controller import Controller
from earmark.documents.named import read_named
from earmark.engine import loading, spec
from earmark.host import compaction
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.settings import Settings
from earmark.storage.store import Store


@pytest.fixture
def ask(monkeypatch, tmp_path):
    """Asks about a document of some length, with memory for 512 tokens of the full cache."""
    monkeypatch.setenv("EARMARK_KERNELS", "off")
    paths = Paths.locate()
    size = spec.Spec.read(install_tiny(paths).folder).bytes_per_token
    monkeypatch.setattr(spec, "tokens_that_fit", lambda _, each: 512 if each >= size else 2048)

    def start_engine(launch, _):
        engine = LocalEngine.__new__(LocalEngine)
        engine.session, engine.tokenizer, engine.loaded = loading.load(launch)
        engine.alive = True
        return engine

    store, host = Store(paths.database), ModelHost(paths, Settings(), start_engine)
    controller = Controller(store, host)

    def ask(length, **settings):
        host.settings = Settings(system_prompt="", max_tokens=2, threads=1, **settings)
        (tmp_path / "a.txt").write_text("A clause.\n\n" * (length // 11))
        chat = store.create()
        controller.attach(chat, read_named([tmp_path / "a.txt"]))
        *_, reply = controller.ask(chat, "Why?")
        return reply.coverage.documents[0].read, compaction.CHOSEN in reply.notices, host.running

    return ask


def test_it_is_chosen_where_only_it_has_room(ask):
    outcomes = [ask(length) for length in (50, 900, 5000, 50)]
    assert [(read, told, model.engine.loaded.context) for read, told, model in outcomes] == [
        ("whole", False, 512),
        ("whole", True, 2048),
        ("passages", False, 512),
        ("whole", False, 512),
    ]


def test_the_setting_overrules_the_choice(ask):
    assert ask(900, compact_cache="never")[:2] == ("passages", False)
    assert ask(50, compact_cache="always")[2].engine.loaded.context == 2048


@pytest.mark.parametrize("setting", ["auto", "always", "never"])
def test_on_the_kernels_the_setting_is_accepted_and_changes_nothing(ask, monkeypatch, setting):
    monkeypatch.delenv("EARMARK_KERNELS")
    read, told, model = ask(900, compact_cache=setting)
    loaded = model.engine.loaded
    assert (read, told, loaded.context, loaded.notices) == ("whole", False, 2048, ())
    assert loaded.kernels
    assert not (Paths.locate().models / "tiny" / graph_names.COMPACT.record).exists()
