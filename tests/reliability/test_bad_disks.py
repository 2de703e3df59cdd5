"""A disk that is really full, and one that is really read-only."""

import contextlib
import json
import shlex
import sys

import pytest
from tests.reliability.shell import ASK, EARMARK, isolated
from tests.scripted import install_tiny

from earmark import EarmarkError, Lock
from earmark.paths import Paths
from earmark.storage.store import Store

TROUBLES = {
    "full": ("cat /dev/zero > disk/filler 2> /dev/null || true", "rm disk/filler"),
    "read-only": ("mount -o remount,ro,bind disk", "mount -o remount,rw,bind disk"),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_the_cause_is_named_and_nothing_is_lost(tmp_path, trouble):
    begin, end = TROUBLES[trouble]
    models = install_tiny(Paths.locate()).folder.parent
    script = f"""
        mkdir disk; mount -t tmpfs -o size=4m none disk
        export EARMARK_HOME=disk/home EARMARK_MODELS={shlex.quote(str(models))}
        {ASK} Before > /dev/null; {EARMARK} cache limit 1GB > /dev/null
        cp disk/home/config/settings.json settings.before
        {begin}
        if {ASK} During 2> ask.error; then exit 1; fi
        if {EARMARK} cache limit 2GB 2> limit.error; then exit 1; fi
        {EARMARK} chats list --json > during.json || true
        {end}
        cmp disk/home/config/settings.json settings.before
        {ASK} After > /dev/null; {EARMARK} chats list --json
        """
    chats = json.loads(isolated("--mount", script, tmp_path).stdout)
    assert [chat["title"] for chat in chats] == ["After", "Before"]
    asking, setting = ((tmp_path / f"{name}.error").read_text() for name in ("ask", "limit"))
    assert "chats.sqlite cannot be written" in asking and "Traceback" not in asking
    assert "Cannot write" in setting and "settings.json" in setting
    if trouble == "read-only":
        assert "disk is read-only" in asking
        assert json.loads((tmp_path / "during.json").read_text()) == chats[1:]


@pytest.mark.skipif(sys.platform == "win32", reason="a folder's rights work differently there")
@pytest.mark.parametrize("passphrase", [None, "correct horse battery"])
def test_a_home_that_takes_no_file_is_read_as_it_is(monkeypatch, quick_passphrases, passphrase):
    paths = Paths.locate()
    if passphrase:
        Lock().on(passphrase)
    with contextlib.closing(Store(paths.database)) as store:
        store.rename(chat := store.create(), "Before")
    monkeypatch.setattr("os.access", lambda *_: False)  # the tests may run as root
    with contextlib.closing(Store(paths.database)) as store:
        assert [summary.title for summary in store.summaries("before")] == ["Before"]
        assert not list(paths.data.glob("*-wal"))
        with pytest.raises(EarmarkError, match="cannot be written"):
            store.rename(chat, "After")
