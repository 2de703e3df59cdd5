"""Earmark is killed at seeded moments.

EARMARK_KILLS=1000 runs the long form over every kind of work, and EARMARK_WINDOW_KILLS=100 that of
the real window on the real engine.
"""

import contextlib
import faulthandler
import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
from tests.scripted import install_tiny

import earmark
from earmark.export.chat import caveats
from earmark.paths import Paths
from earmark.settings import change_settings
from earmark.storage.store import Store

KILLS = int(os.environ.get("EARMARK_KILLS", 22))
WINDOW_KILLS = int(os.environ.get("EARMARK_WINDOW_KILLS", 5))
GREEDY = {"temperature": 0, "max_tokens": 120}
KINDS = {"chat", "summarise", "extract", "review", "correct", "sign off", "sync"}
KINDS |= {f"delete a {what}" for what in ("document", "chat", "review", "matter")}


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_kill_in_any_kind_of_work_loses_nothing(tmp_path):
    """kills.py says what is checked after each."""
    faulthandler.cancel_dump_traceback_later()  # the long form outlasts the limit on a test
    command = [sys.executable, "-m", "tests.reliability.kills", tmp_path, str(KILLS)]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    print(printed)
    kills = json.loads(printed)
    assert sum(kills["inside"].values()) == KILLS and set(kills["inside"]) == KINDS
    assert 0 < kills["locked"] < KILLS


def live_and_die(life, folder, chance):
    """What it printed. A third of the kills fall before the first reply, while it reads."""
    command = [sys.executable, Path(__file__).with_name("busy_window.py"), str(life), folder]
    command.append("1000")
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as window:
        try:
            lines = [window.stdout.readline() for _ in range(2 if life % 3 else 1)]
            time.sleep(chance.uniform(0, 1.2))
            assert window.poll() is None
        finally:
            window.kill()
        lines += window.stdout.readlines()
    deadline = time.monotonic() + 10
    while left := [p for p in psutil.process_iter() if is_running_in(p, window.pid)]:
        assert time.monotonic() < deadline, left
        time.sleep(0.05)
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def is_running_in(process, session):
    with contextlib.suppress(psutil.Error, OSError):
        return os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.skipif(sys.platform == "win32", reason="it finds the children by their session")
def test_nothing_that_was_sent_is_lost(tmp_path):
    paths, chance, told, landed = Paths.locate(), random.Random(0), [], Counter()
    install_tiny(paths)
    change_settings(paths.settings, device="cpu", threads=1, **GREEDY)
    for life in range(WINDOW_KILLS):
        told += live_and_die(life, tmp_path, chance)
        with contextlib.closing(sqlite3.connect(paths.database)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        with contextlib.closing(Store(paths.database)) as store:
            chats = [store.chat(summary.id) for summary in store.summaries()]
        turns = {turn.question: turn for chat in chats for turn in chat.turns.values()}
        # A question that was still waiting for its files is back in the composer.
        drafts = {chat.draft for chat in chats}
        for event, question, text in told:
            assert question in turns or question in drafts
            assert event == "sent" or turns[question].text == text
        for turn in turns.values():
            assert turn.reply or "incomplete" in " ".join(caveats(turn))
        last = turns.get(told[-1][1])
        stage = "waiting" if not last else "done" if last.reply else "reading"
        landed["replying" if stage == "reading" and last.tokens else stage] += 1
    print(f"{len(turns)} turns. The kills fell in: {dict(landed)}")

    def reply(chat, **options):
        with earmark.Assistant(**options) as assistant:
            opened = assistant.open_chat(chat.id)
            text = opened.ask("And then?", **GREEDY).text
            opened.rewind(len(chat.branch))
            return text

    for chat in chats[:2]:  # what the kills left of the saved cache changes no prediction
        assert reply(chat) == reply(chat, saved_cache=False)
