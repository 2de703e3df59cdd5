import threading

import pytest
from tests import tiny
from tests.scripted import install_tiny

from earmark.gui.models import fit, models_page
from earmark.library import catalog, search_models
from earmark.library.installed import HubRefused, ModelLibrary
from earmark.progress import Progress, format_bytes
from earmark.settings import load_settings

GB = 10**9


@pytest.fixture(autouse=True)
def ample_memory(monkeypatch):
    monkeypatch.setattr(models_page, "free_memory", lambda: 64 * GB)


@pytest.fixture
def hub(monkeypatch, paths):
    """Refuses the default model. Any other stays half downloaded until this is set."""
    finish = threading.Event()
    install_tiny(paths, "spare").folder.rename(spare := paths.models.parent / "spare")

    def add(library, source, *, report, **_):
        if source == catalog.DEFAULT:
            raise HubRefused("The hub refused it.")
        while not finish.wait(0.01):
            report(Progress(f"Downloading {source}", 5 * 10**8, GB, "bytes"))
        spare.rename(library.folder / source)
        return library.find(source)

    def use():
        monkeypatch.setattr(ModelLibrary, "add", add)
        monkeypatch.setattr(search_models, "USUAL", ())
        return finish

    return use


def card(user, name):
    return user.window.models_page.cards[name]


@pytest.fixture
def browse(launch):
    """Starts the app with no model, and goes on to the catalogue."""

    def start(**settings):
        user = launch(**settings)
        user.click("Other models")
        return user

    return start


def test_the_catalogue_shows_size_licence_and_fit_and_recommends_one(browse):
    user, entry = browse(), catalog.find(catalog.DEFAULT)
    words = user.words(card(user, entry.name))
    for fact in ("7.6 GB download", entry.licence, "pages", "Fits", "Recommended"):
        assert fact in words
    assert user.words().count("Recommended") == 1


def test_a_small_computer_is_recommended_a_model_that_fits(browse, monkeypatch):
    monkeypatch.setattr(models_page, "free_memory", lambda: 2 * GB)
    user = browse()
    name = next(iter(user.window.models_page.cards))
    assert name != catalog.DEFAULT
    assert all(word in user.words(card(user, name)) for word in ("Recommended", "Fits"))
    assert "Too large" in fit.describe_fit(catalog.find("qwen3-4b"), 2 * GB)


def test_a_refusal_is_told_and_the_next_model_offered(launch, hub, paths):
    hub().set()
    user, following = launch(), catalog.after(catalog.DEFAULT)
    user.click("Download 6.2 GB")
    assert user.sees("The hub refused it.") and user.sees(following.title)
    assert user.named(f"Download {format_bytes(following.download_bytes)}")
    user.click("Other models")
    user.click(f"Install {following.title}")
    assert user.sees("Ask about your documents")
    assert load_settings(paths.settings).model == following.name


def test_an_install_pauses_resumes_and_leaves_the_chat_and_its_model_alone(user, hub):
    finish = hub()
    user.click("Models")
    user.click("Install", card(user, "qwen3-4b"))
    assert user.sees("500 MB of 1.0 GB")
    user.click("Pause")
    assert user.sees("Paused")
    user.click("Resume")
    user.click("New chat")
    assert user.ask("Q").reply.toPlainText() == "OK"
    finish.set()
    user.wait(lambda: not user.window.models_page.installs.by_name)
    assert user.ask("Again").turn.reply.model == "tiny"
    user.click("Models")
    user.click("Set as default", card(user, "qwen3-4b"))
    user.open_chat("Q")
    assert user.ask("And you?").turn.reply.model == "qwen3-4b"
    assert user.wait(lambda: "Qwen3 4B · CPU" in user.page.header.model.text())


def test_a_model_is_added_from_a_folder_runs_and_is_removed(browse, paths, tmp_path):
    user = browse(real=True, max_tokens=4)
    user.click("From a folder")
    user.choose_file(tiny.write_checkpoint(tmp_path / "mine"))
    assert user.sees("Ask about your documents")
    assert user.ask("Q").turn.reply.tokens.generated > 0
    user.click("Models")
    user.click("Remove", card(user, "mine"))
    user.click("Remove", user.dialog())
    assert user.sees("No model yet")
    assert not ModelLibrary(paths.models).installed()
    assert load_settings(paths.settings).model is None


def test_a_name_that_is_no_repository_is_explained(browse):
    user = browse()
    user.named("Repository")[0].setText("not a model")
    user.click("Add")
    assert user.sees("is not a folder, a Hugging Face repository")


def test_a_model_that_cannot_load_says_so_before_any_question(launch, paths):
    (install_tiny(paths).folder / "genai_config.json").write_text("{")
    user = launch()
    assert user.sees("Remove the model and add it again.")
    assert "not loaded" in user.page.header.model.text()


def test_the_search_model_can_be_added_and_a_failure_is_told(browse, monkeypatch):
    def refuse(models, model, *, report):
        raise HubRefused("No search model today.")

    monkeypatch.setattr(search_models, "add", refuse)
    user = browse()
    user.click("Install the search models")
    assert user.sees("No search model today.")
    assert user.named("Install the search models")


def test_a_damaged_model_is_shown_with_its_reason_and_can_be_removed(launch, paths):
    (install_tiny(paths).folder / "earmark.json").write_text("{")
    user = launch()
    assert user.sees("is damaged", card(user, "tiny"))
    user.click("Remove", card(user, "tiny"))
    user.click("Remove", user.dialog())
    assert user.wait(lambda: not (paths.models / "tiny").exists())


def test_checking_devices_says_which_runs_and_what_to_install_for_the_others(user):
    user.click("Models")
    user.click("Check devices")
    user.sees("onnxruntime-genai-directml")
    assert "CPU\nChosen" in user.words()
