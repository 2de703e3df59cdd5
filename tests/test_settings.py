import json

import pytest

from earmark.errors import EarmarkError
from earmark.paths import Paths
from earmark.settings import Settings, change_settings, load_settings


def test_a_change_keeps_what_a_later_release_stored(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text('{"future": [1], "top_k": 5}')
    change_settings(path, temperature=0, top_k=Settings().top_k)
    assert json.loads(path.read_text()) == {"future": [1], "temperature": 0}
    assert load_settings(path) == Settings(temperature=0)


@pytest.mark.parametrize(
    "content", ["{", "[]", '{"top_p": 7}', '{"threads": true}', '{"model": 1}']
)
def test_a_damaged_file_is_named_and_never_overwritten(tmp_path, content):
    path = tmp_path / "settings.json"
    path.write_text(content)
    with pytest.raises(EarmarkError, match=r"settings\.json"):
        change_settings(path, seed=1)
    assert path.read_text() == content


def test_the_environment_moves_the_folders(home, tmp_path, monkeypatch):
    assert Paths.locate().models.parent == home
    monkeypatch.setenv("EARMARK_MODELS", str(tmp_path / "big disk"))
    paths = Paths.locate()
    assert (paths.data.parent, paths.cache.parent, paths.models.name) == (home, home, "big disk")
