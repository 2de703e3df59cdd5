import pytest
from tests.library import test_download
from tests.library.test_download import CHAT
from tests.search.meaning import write_embedder

from earmark.library import embedder
from earmark.library.installed import ModelLibrary

checkpoint, hub, point_at = test_download.checkpoint, test_download.hub, test_download.point_at


@pytest.fixture
def library(home):
    return ModelLibrary(home / "models")


@pytest.fixture
def published(hub, tmp_path):
    folder = write_embedder(tmp_path / "minilm")
    names = (embedder.GRAPH, embedder.TOKENIZER)
    hub.repositories[embedder.REPOSITORY.id] = {n: (folder / n).read_bytes() for n in names}


def test_it_comes_with_a_downloaded_chat_model_and_is_not_listed_as_one(published, library):
    assert library.add(CHAT).notes == ()
    assert embedder.is_installed(library.folder)
    assert ([model.name for model in library.installed()], library.damaged()) == (["chat"], {})


def test_a_chat_model_from_a_folder_brings_no_download(published, hub, library, checkpoint):
    library.add(str(checkpoint))
    assert hub.requests == [] and not embedder.is_installed(library.folder)


def test_a_failed_download_costs_only_a_note_and_can_be_made_good(published, hub, library):
    hub.faults[embedder.GRAPH] = ["corrupt"]
    (note,) = library.add(CHAT).notes
    assert "by words alone" in note and not embedder.is_installed(library.folder)
    hub.requests.clear()
    library.add(CHAT)
    assert hub.requests == []
    embedder.add(library.folder, embedder.source_of("Xenova/all-MiniLM-L6-v2"))
    assert embedder.is_installed(library.folder)
