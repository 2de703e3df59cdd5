"""Kills chats, jobs, reviews, syncs and deletions, and checks after each kill that nothing is lost.

    python -m tests.reliability.kills FOLDER COUNT [SEED]

Each step of workday.py is first run to its end on a copy of the home. It is then run on the home
itself, killed once or more, and run again. A kill comes at a random one of the step's writes, file
operations and calls of the model, or up to 2 ms after it, which may be inside a commit.

It is a program of its own because it forks, which spares each victim the imports. The files are
read, and the scripted model runs, in the victim's own process. Every second home is locked.
It prints how many kills fell inside each kind of work. Those that came after its end do not count.
"""

import contextlib
import gc
import hashlib
import importlib
import itertools
import json
import os
import pkgutil
import random
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.documents.fixtures import read_here, write
from tests.reliability import remains
from tests.reliability.workday import Workday, reply_to
from tests.scripted import Script, install_tiny

import earmark
from earmark.documents import batch, worker
from earmark.host.model import ModelHost
from earmark.lock import access, sealed, sqlcipher
from earmark.matters import sync
from earmark.paths import Paths
from earmark.settings import change_settings

_DISK_EVENTS = {"open", "os.rename", "os.remove", "os.utime"}
_READS = ("SELECT", "PRAGMA", "--")
_KILLS_A_HOME = 125
_MOST_REPEATED = {"summarise": 1, "extract": 4, "review": 3, "sync": 1}
"""The calls of the model for one part or cell, or the one file, that a kill may waste."""


@dataclass
class Life:
    moments: int
    """How many it passed at which it could have been killed."""
    work: set[str]
    """The prompts that the model was given, or the files that a sync read."""
    ended: bool


def use(home):
    os.environ["EARMARK_HOME"] = str(home)
    return Paths.locate()


def copied(home, name):
    shutil.rmtree(copy := home.with_name(name), ignore_errors=True)
    return shutil.copytree(home, copy)


def be_victim(step, pipe, fatal, at_once):
    """Reports its work to the pipe. At the `fatal` moment it dies, or asks to be killed."""
    moments, script, connect = itertools.count(), Script(), sqlcipher.connect

    def tell(*message):
        os.write(pipe, json.dumps(message).encode() + b"\n")

    def moment():
        if next(moments) == fatal:
            if at_once:
                os.kill(os.getpid(), signal.SIGKILL)
            tell("kill", None)

    def model(prompt):
        tell("work", hashlib.sha256(prompt.encode()).hexdigest())
        moment()
        return reply_to(prompt)

    def read(reader, entry, password, progress):
        if reading_counts:
            tell("work", entry.name)
        return worker._read_file(entry, password, lambda *_: None)

    def traced(*arguments):
        db = connect(*arguments)
        db.set_trace_callback(lambda sql: None if sql.lstrip().startswith(_READS) else moment())
        return db

    def audit(event, arguments):
        if event in _DISK_EVENTS and str(arguments[0]).startswith(os.environ["EARMARK_HOME"]):
            moment()

    kind, work = step
    reading_counts = kind == "sync"
    script.model, script.insists = model, False
    ModelHost.__init__.__defaults__ = (script.start_engine,)
    batch._Reader.read, sqlcipher.connect = read, traced
    sys.addaudithook(audit)
    work()
    tell("ended", next(moments))


def live(step, home, fatal=None, delay=0.0):
    use(home)
    ours, theirs = os.pipe()
    log = home.with_name("log")
    if not (child := os.fork()):
        try:
            with log.open("w") as sys.stdout, contextlib.redirect_stderr(sys.stdout):
                be_victim(step, theirs, fatal, at_once=not delay)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(theirs)
    life = Life(0, set(), ended=False)
    with os.fdopen(ours) as pipe:
        for what, value in map(json.loads, pipe):
            if what == "kill":
                time.sleep(delay)
                os.kill(child, signal.SIGKILL)
            elif what == "work":
                life.work.add(value)
            else:
                life.moments, life.ended = value, True
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), log.read_text()
    return life


def whole(facts):
    return {fact for fact in facts if fact[0] != "cut off"}


def same(found, wanted):
    assert found == wanted, f"Lacking: {wanted - found}\nUnwanted: {found - wanted}"


def suffer(step, home, before, chance, most):
    """Gives the facts after the step, and the numbers of kills that fell inside it and after it."""
    kind, calm = step[0], live(step, copied(home, "calm"))
    wanted = remains.facts(Paths.locate())
    assert wanted != before, "the step does nothing"
    untouched = copied(home, "untouched")
    kept, done, kills, late = whole(before), set(), 0, 0
    while True:
        is_due = kills < most and (not kills or chance.random() < 0.6)
        # What is left of the step grows shorter with each kill, so the moments come earlier.
        fatal = chance.randrange(max(1, calm.moments // (kills + 1))) if is_due else None
        life = live(step, home, fatal, chance.choice([0, chance.uniform(0, 0.002)]))
        if kind in _MOST_REPEATED:
            assert len(life.work & done) <= _MOST_REPEATED[kind], "it did not go on where it was"
        done |= life.work
        if life.ended:
            late += is_due
            if kills:
                break
            copied(untouched, home.name)  # the kill came too late, so the step has yet to meet one
            done.clear()
            continue
        kills += 1
        # A copy is looked at, so that the next life meets the files just as the kill left them.
        paths = use(copied(home, "wreck"))
        remains.check_integrity(paths)
        found = whole(remains.facts(paths))
        same(found & kept & wanted, kept & wanted)
        if kind in ("chat", "summarise", "extract") and life.work:
            assert {fact for fact in wanted if fact[0] == "question"} <= found
        if kind != "sync":  # a sync stores each file by itself, and the rest is all or nothing
            same(found, found & (kept | wanted))
        kept = found
    paths = use(home)
    on_disk, after = remains.words_on_disk(paths), remains.facts(paths)
    same(whole(after), whole(wanted))
    return after, on_disk, kills, late


def day(folder, seed, count, *, locked):
    """The kills that fell inside each kind of work, and the number that came after its end."""
    shutil.rmtree(folder, ignore_errors=True)
    home, chance = folder / "home", random.Random(seed)
    change_settings(use(home).settings, device="cpu", threads=1, temperature=0, context=8192)
    if locked:
        earmark.Lock().on()
    workday, facts, inside, too_late = Workday(folder / "files", seed), set(), Counter(), 0
    for number, step in enumerate(workday.plan()):
        # A short day kills each step once, so that it gets to every kind.
        most = min(count - inside.total(), 1 if count < _KILLS_A_HOME / 2 else 4)
        try:
            facts, on_disk, kills, late = suffer(step, home, facts, chance, most)
            assert on_disk or not remains.words_in(facts), "the search for copies is blind"
            deleted = workday.words - remains.words_in(facts)
            assert not (traces := {w: f for w, f in on_disk.items() if w in deleted}), traces
        except AssertionError as error:
            error.add_note(f"In step {number} ({step[0]}) of the home in {folder}.")
            raise
        inside[step[0]] += kills
        too_late += late
        if inside.total() == count:
            break
    return inside, too_late


def main(folder, count, seed=0):
    os.environ[access.PASSPHRASE_VARIABLE] = "a passphrase for the test"
    os.environ["EARMARK_MODELS"] = str(folder / "models")
    install_tiny(use(folder))
    sealed._MEMORY_KIB = 8  # or most of the time would go into stretching the passphrase
    sync.SETTLE_SECONDS = sync._COMMIT_SECONDS = 0  # each file is stored as soon as it is read
    for package in ("cli", "answer", "export"):
        place = importlib.import_module(f"earmark.{package}").__path__
        for module in pkgutil.walk_packages(place, f"earmark.{package}."):
            importlib.import_module(module.name)
    for name in ("earmark.api", "jinja2.sandbox", "jinja2.ext", "llguidance"):
        importlib.import_module(name)
    read_here(write(folder / "first.txt", "The readers load what they need, for £1."))
    gc.freeze()
    homes = max(2, count // _KILLS_A_HOME)
    shares = [len(range(number, count, homes)) for number in range(homes)]
    if count < _KILLS_A_HOME / 2:  # the first home must still get to every kind of work
        shares = [count - count // 5, count // 5]
    inside, too_late = Counter(), 0
    for number, share in enumerate(shares):
        kills, late = day(folder / "day", f"{seed}.{number}", share, locked=number % 2)
        inside, too_late = inside + kills, too_late + late
    print(json.dumps({"inside": inside, "locked": sum(shares[1::2]), "too late": too_late}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *map(int, sys.argv[2:]))
