"""Reuse never changes what the model predicts, whatever the user and the disk get up to."""

import dataclasses
import platform
import random
from collections import Counter

import numpy as np
import pytest
from tests.engine.real import Watched, compact_tiny, exact_tiny, fresh_logits, int8_tiny
from tests.library.real import smollm2
from tests.scripted import LocalEngine, install_tiny

from earmark.chat.controller import Controller
from earmark.documents.document import Batch, Document, Page, Passage
from earmark.engine import drafting
from earmark.engine.messages import Generated, Generation, Launch, Prefill, Sampling, Weighed
from earmark.engine.runtime import OnnxRuntime
from earmark.engine.sampling import chances_of
from earmark.host.model import ModelHost
from earmark.library.rewrite.compact import prepare_compact
from earmark.paths import Paths
from earmark.settings import Settings
from earmark.storage.store import Store

CHATTING = ["ask", "ask", "stop", "rewind", "edit", "regenerate", "switch", "other_chat"]
UPSETS = ["idle", "remove_turn", "restart", "restart", "evict", "damage"]


class LazyRuntime(Watched):
    """Decodes the way that the runtime suggests: the last token is counted but not yet cached."""

    def step(self, token):
        self.appends = False
        super().step(token)
        self.appends = True


class CheckedEngine(LocalEngine):
    """Compares the logits behind a reply's first and last tokens with a fresh prefill's."""

    def __init__(self, user, launch):
        self.user = user
        launch = dataclasses.replace(launch, folder=exact_tiny())
        super().__init__(user.runtime(exact_tiny()), launch, growth=64)

    def run(self, job, stop):
        self.runtime.seen.clear()
        spoken = []
        for event in super().run(job, stop):
            spoken += event.tokens if isinstance(event, Generated) else ()
            yield event
        seen = self.runtime.seen[: len(spoken) + 1]
        for index in {0, len(seen) - 1} if seen else ():
            tokens = [*job.tokens, *spoken[:index]]
            folder, spec = self.runtime.folder, self.runtime.spec
            fresh = fresh_logits(folder, tokens, compact=spec.compact, kernels=spec.kernels)
            self.user.errors.append(np.abs(seen[index] - fresh).max())


class RandomUser:
    def __init__(self, seed, runtime=Watched, **settings):
        self.random, self.runtime, self.paths = random.Random(seed), runtime, Paths.locate()
        self.settings = Settings(context=768, temperature=1, grounding="whole", **settings)
        self.errors, self.totals, self.host = [], Counter(), None
        install_tiny(self.paths)
        self.restart()
        self.chats = [self.store.create(system="") for _ in range(3)]
        self.id, shared = self.chats[0], self.words(280)
        for chat, text in zip(self.chats, [shared, shared, shared[:260] + "changed"], strict=True):
            page = Page(None, text, passages=(Passage(0, len(text)),))
            document = Document("d.txt", self.paths.data / "d.txt", text[-9:], (page,))
            self.controller.attach(chat, Batch((document,)))

    def act(self, actions, steps):
        for _ in range(steps):
            getattr(self, self.random.choice(actions))()
        return self

    def words(self, length):
        return "".join(self.random.choices("abcdefgh ", k=length)) + "?"

    def any_turn(self):
        return self.random.choice(list(self.store.chat(self.id).turns.values()) or [None])

    def ask(self, question=None, instead_of=None, stop=lambda: False):
        settings = self.settings.overridden(
            seed=self.random.randrange(99), max_tokens=self.random.randint(1, 40)
        )
        question = question or self.words(self.random.randint(1, 60))
        *_, reply = self.controller.ask(
            self.id, question, instead_of=instead_of, settings=settings, stop=stop
        )
        self.totals.update(dataclasses.asdict(reply.tokens), dropped=reply.coverage.dropped_turns)

    def stop(self):
        patience = iter(range(self.random.randint(0, 12)))
        self.ask(stop=lambda: next(patience, None) is None)

    def rewind(self):
        self.store.rewind(self.id, self.random.randint(0, len(self.store.chat(self.id).branch)))

    def edit(self):
        turn = self.any_turn()
        self.ask(instead_of=turn and turn.id)

    def regenerate(self):
        if turn := self.any_turn():
            self.ask(turn.question, turn.id)

    def switch(self):
        turn = self.any_turn()
        self.store.switch(self.id, turn and turn.id)

    def other_chat(self):
        self.id = self.random.choice(self.chats)

    def idle(self):
        list(self.controller.read_ahead(self.id))

    def remove_turn(self):
        if turns := len(self.store.chat(self.id).branch):
            self.store.remove_turn(self.id, self.random.randint(1, turns))

    def restart(self):
        self.store = Store(self.paths.database)
        self.host = ModelHost(
            self.paths, self.settings, lambda launch, _: CheckedEngine(self, launch)
        )
        self.controller = Controller(self.store, self.host)

    def evict(self):
        type(self.host.blocks)(self.paths.blocks, self.random.randint(0, 400_000)).trim()

    def damage(self):
        files = sorted(self.paths.blocks.glob("*.kv"))
        for file in self.random.sample(files, len(files) // 3):
            content = file.read_bytes()
            middle = len(content) // 2
            flipped = content[:middle] + b"\x7f\x00\x7f\x41" + content[middle + 4 :]
            foreign = self.random.choice(files).read_bytes()
            file.write_bytes(self.random.choice([content[:middle], flipped, foreign, b""]))


@pytest.mark.parametrize("seed", range(4))
def test_logits_match_a_fresh_prefill_after_any_chatting(seed):
    user = RandomUser(seed, saved_cache=False).act(CHATTING, 80)
    assert max(user.errors) < 1e-3
    assert user.totals["reused"] > user.totals["computed"]


@pytest.mark.parametrize("length", [5, 300])
def test_an_aside_is_weighed_and_leaves_the_cache_as_it_was(length):
    runtime = Watched(exact_tiny())
    engine = LocalEngine(runtime, Launch(exact_tiny(), "tiny"), growth=64)
    chat, aside = list(b"The rent is due."), [ord("a") + n % 26 for n in range(length)]

    def events(tokens, kind, **options):
        job = Generation(tokens, sampling=Sampling(max_tokens=0, weigh=(65,)), **options)
        return [event for event in engine.run(job, lambda: False) if isinstance(event, kind)]

    events(chat, Prefill)
    (weighed,) = events(chat + aside, Weighed, aside=True)
    expected = chances_of([65], fresh_logits(exact_tiny(), chat + aside))
    assert weighed.chances == pytest.approx(expected, rel=1e-3)
    reading = events(chat + aside, Prefill)[-1]
    assert (reading.reused, reading.computed) == (len(chat), length)


def test_a_prompt_beside_the_chat_changes_neither_the_cache_nor_a_prediction():
    runtime = OnnxRuntime(exact_tiny(), 1, prepared=True)
    engine = LocalEngine(runtime, Launch(exact_tiny(), "tiny"), growth=64)
    chat, other = list(b"The rent is due."), list(b"Which job is wanted?")
    for tokens, beside, reused in (
        (chat, False, 0),
        (other, True, 0),
        (chat + other, False, len(chat)),
        (other + chat, True, len(other)),
    ):
        job = Generation(tokens, sampling=Sampling(max_tokens=0, weigh=(65,)), beside=beside)
        *_, reading, weighed, _ = engine.run(job, lambda: False)
        expected = chances_of([65], fresh_logits(exact_tiny(), tokens))
        assert (reading.reused, weighed.chances) == (reused, pytest.approx(expected, rel=1e-3))


@pytest.mark.parametrize("seed", range(6))
def test_logits_match_through_restarts_eviction_growth_and_damage(seed, monkeypatch):
    if seed % 2:  # a random model repeats itself too seldom to draft otherwise
        monkeypatch.setattr(drafting, "LEAST_MATCH", 1)
    user = RandomUser(seed).act(CHATTING + UPSETS, 140)
    assert max(user.errors) < 1e-3
    assert min(user.totals["restored"], user.totals["reused"]) > 1000


@pytest.mark.parametrize("seed", range(3))
def test_logits_match_with_the_compact_cache(seed, monkeypatch):
    monkeypatch.setattr(drafting, "LEAST_MATCH", 1 + seed)
    user = RandomUser(seed, lambda _: Watched(compact_tiny(), compact=True))
    user.act(CHATTING + UPSETS, 140)
    assert max(user.errors) < 1e-3
    assert min(user.totals["restored"], user.totals["reused"]) > 1000


@pytest.mark.parametrize("seed", range(4))
def test_on_the_kernels_logits_are_identical_whatever_happens(seed, monkeypatch):
    monkeypatch.setattr(drafting, "LEAST_MATCH", 1 + seed % 2)
    runtimes = []

    def start(_):
        runtimes.append(Watched(int8_tiny(), kernels=True))
        return runtimes[-1]

    user = RandomUser(seed, start).act(CHATTING + UPSETS, 140)
    assert max(user.errors) == 0
    assert min(user.totals["restored"], user.totals["reused"]) > 1000
    assert sum(runtime.drafted for runtime in runtimes) > 0


def test_logits_match_when_old_turns_are_dropped():
    user = RandomUser(0).act(["ask"] * 5 + ["idle", "restart", "stop"], 40)
    assert max(user.errors) < 1e-3
    assert user.totals["dropped"] > 0


def test_the_property_fails_without_the_pending_token_fix():
    user = RandomUser(0, LazyRuntime, saved_cache=False).act(CHATTING, 80)
    assert max(user.errors) > 0.1


@pytest.mark.parametrize("form", ["kernels", "full", "compact"])
def test_on_real_int8_weights_reuse_is_exact_to_the_bit(tmp_path, form):
    kernels, compact = form == "kernels", form == "compact"
    if not kernels and platform.machine().lower() not in ("x86_64", "amd64"):
        pytest.skip("the runtime's own operators were measured only on x86")
    model = smollm2()
    if compact:
        prepare_compact(model.folder)
    launch = Launch(model.folder, model.fingerprint, 1024, blocks=tmp_path / "blocks")
    runtime = Watched(model.folder, compact=compact, kernels=kernels)

    def reply(engine, tokens):
        runtime.seen.clear()
        events = list(engine.run(Generation(tokens, 0, Sampling(max_tokens=6)), lambda: False))
        # The original graph rounds the last of an odd number of tokens unlike the others, so it
        # is the reference only for an even number.
        odd = len(tokens) % 2 == 1
        fresh = fresh_logits(model.folder, tokens, prepared=odd, compact=compact, kernels=kernels)
        assert np.array_equal(runtime.seen[0], fresh)
        spoken = [
            token for event in events if isinstance(event, Generated) for token in event.tokens
        ]
        return [*tokens, *spoken], events[1]

    engine = LocalEngine(runtime, launch)
    first = engine.encode(
        [" ".join(f"Clause {n} sets a fee of {n * 37} pounds." for n in range(8))]
    )
    answered, _ = reply(engine, first)
    followed, reading = reply(engine, [*answered, 500, 600])
    assert reading.reused == len(answered) == len(first) + 6
    assert reply(engine, first)[0] == answered
    assert reply(LocalEngine(runtime, launch), [*followed, 700])[1].restored == len(followed)
