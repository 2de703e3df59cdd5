import dataclasses

import pytest
from tests.chat.conftest import Desk

from earmark.documents.named import read_named
from earmark.library import catalog


@pytest.fixture
def desk(tmp_path):
    """A chat about these files. A grammar may lead the model away from its script."""

    def desk(*replies, settings=None, **files):
        made = Desk(replies, **{"context": 8192} | (settings or {}))
        made.script.insists = False
        made.add = lambda **more: add(made, more)
        made.add(**files)
        return made

    def add(made, files):
        paths = [tmp_path / name.replace("_", ".") for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            path.write_text(text, encoding="utf-8")
        made.controller.attach(made.id, read_named(paths))

    return desk


@pytest.fixture
def chooses_jobs(monkeypatch):
    entry = dataclasses.replace(catalog.find(catalog.DEFAULT), judges_itself=False)
    monkeypatch.setattr(catalog, "entry_of", lambda name, source: entry)
