"""A runtime that says what it is told to and counts tokens, under the real session.

    script = Script(["First reply", "Second reply"])
    install_tiny(paths)
    host = ModelHost(paths, Settings(), start_engine=script.start_engine)

The tokenizer is the tiny model's: one token a byte.
"""

import dataclasses
import functools
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from earmark.answer.typed import MARKER
from earmark.engine.block_io import BlockIO
from earmark.engine.blocks import BlockStore
from earmark.engine.messages import Finished, Loaded, Prefill, TemplateText, Weighed
from earmark.engine.session import Session
from earmark.engine.spec import Spec
from earmark.engine.tokenizer import Tokenizer
from earmark.library.installed import ModelLibrary
from tests import tiny

DECLINING, DOUBTING = "The document does not say.", "Perhaps the landlord."
"""Asked afterwards, the model is sure that the first gave no answer, and unsure of the second."""


@functools.cache
def _tiny_original():
    keeper = tempfile.TemporaryDirectory()
    checkpoint = tiny.write_checkpoint(Path(keeper.name) / "checkpoint")
    return keeper, ModelLibrary(Path(keeper.name) / "models").add(str(checkpoint), name="tiny")


def install_tiny(paths, name="tiny", template=None):
    """Put the tiny model on the shelf. It runs on the real runtime too."""
    folder = shutil.copytree(_tiny_original()[1].folder, paths.models / name)
    if template:
        (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
    return ModelLibrary(paths.models).find(name)


class Script:
    """Each reply is a text, or an exception to raise. After the last, every reply is "OK"."""

    def __init__(self, replies=(), *, delay=0.0, rewinds=True):
        self.replies = list(replies)
        self.delay = delay
        """Seconds that each call of the model takes."""
        self.rewinds = rewinds
        self.insists = True
        """False lets a grammar lead the reply away from the script."""
        self.model = lambda prompt: "OK"
        """Gives the reply to a prompt, once the script has run out."""
        self.prefilled = 0
        self.capacities = []
        self.prompts = []
        """The tokens of each job that asked for a reply."""
        self.choices, self.choice_prompts = [], []
        """The first word of each job that the model is to choose, and the prompts that asked."""
        self.engines = []

    def start_engine(self, launch, stop):
        self.engines.append(ScriptedEngine(self, launch))
        return self.engines[-1]

    @property
    def prompt(self):
        """The last prompt as text, with each control token as ⟦its id⟧."""
        return self.text_of(self.prompts[-1])

    def text_of(self, tokens):
        parts = (bytes([t]) if t < 256 else f"⟦{t}⟧".encode() for t in tokens)
        return b"".join(parts).decode(errors="replace")


class ScriptedRuntime:
    def __init__(self, script, spec, mode="rewind"):
        self.script, self.spec = script, spec
        self.appends, self.rewinds = mode != "fresh", script.rewinds and mode == "rewind"
        self.transfers, self.drafts = self.rewinds, False
        self.tokens, self.capacity, self.plan = [], 0, []

    def start(self, capacity):
        self.tokens, self.capacity = [], capacity
        self.script.capacities.append(capacity)

    def sibling(self):
        return ScriptedRuntime(self.script, self.spec)

    def append(self, tokens):
        assert self.appends or not self.tokens
        time.sleep(self.script.delay)
        self.script.prefilled += len(tokens)
        self._add(tokens)

    def step(self, token):
        time.sleep(self.script.delay)
        self._add([token])

    def logits(self, back=0):
        assert self.tokens == self.plan[: len(self.tokens)] or not self.script.insists
        logits = np.full(tiny.END_THINK + 1, -1e9, np.float32)
        logits[self.plan[min(len(self.tokens), len(self.plan) - 1)]] = 0
        return logits

    def rewind(self, length):
        assert self.rewinds
        del self.tokens[length:]

    def copy_out(self, start, end):
        assert end <= len(self.tokens) < self.capacity
        entries = np.zeros(self.spec.block_shape(end - start), np.float32)
        entries[0, 0, 0, :, 0] = np.cumsum(self.tokens)[start:end]
        return entries

    def copy_in(self, tokens, entries):
        self._add(tokens)
        assert (entries[0, 0, 0, :, 0] == np.cumsum(self.tokens)[-len(tokens) :]).all()

    def _add(self, tokens):
        self.tokens += tokens
        assert len(self.tokens) <= self.capacity


class LocalEngine:
    """An `Engine` around a session in this process."""

    def __init__(self, runtime, launch, growth=1024):
        self.runtime, self.alive = runtime, True
        self.tokenizer = Tokenizer(launch.folder)
        context = launch.context or runtime.spec.context
        block_io = None
        target = launch.target
        if launch.blocks and runtime.transfers and (not target or target.ability.layout):
            store = BlockStore(launch.blocks, launch.blocks_limit, launch.key)
            block_io = BlockIO(store, launch.fingerprint + repr(target or ""), runtime.spec)
        self.session = Session(runtime, self.tokenizer, context, block_io, growth)
        device = launch.target.device.provider if launch.target else "cpu"
        self.loaded = Loaded(context, device, self.tokenizer.fingerprint)

    def encode(self, pieces):
        return self.tokenizer.encode(pieces)

    def run(self, job, stop):
        yield from self.session.run(job, stop)
        self.flush()

    def flush(self):
        self.session.settle(lambda: False)

    def close(self):
        self.alive = False


class ScriptedEngine(LocalEngine):
    def __init__(self, script, launch):
        self.script, self.said = script, ""
        spec = dataclasses.replace(Spec.read(launch.folder), layers=1, heads=1, head_size=4)
        mode = launch.target.ability.mode if launch.target else "rewind"
        super().__init__(ScriptedRuntime(script, spec, mode), launch)

    def _only_read(self, job):
        return dataclasses.replace(job, sampling=None)

    def run(self, job, stop):
        if job.beside and job.sampling:
            yield from (
                e for e in super().run(self._only_read(job), stop) if isinstance(e, Prefill)
            )
            chosen = self.script.choices.pop(0) if self.script.choices else "Answer"
            self.script.choice_prompts.append(list(job.tokens))
            yield Weighed({token: float(token == ord(chosen[0])) for token in job.sampling.weigh})
            yield Finished("stop", ())
            return
        if job.aside:
            declined = {DECLINING: 0.9, DOUBTING: 0.3}.get(self.said, 0)
            yield Weighed(dict(zip(job.sampling.weigh, (declined, 1 - declined), strict=True)))
            yield Finished("stop", ())
            return
        if job.sampling:
            script = self.script
            reply = (
                script.replies.pop(0)
                if script.replies
                else script.model(script.text_of(job.tokens))
            )
            if isinstance(reply, Exception):
                self.alive = False
                raise reply
            self.said = reply
            self.script.prompts.append(list(job.tokens))
            is_typed = "NOT FOUND" in script.prompt
            if is_typed and reply.startswith("N") and reply != MARKER:  # here the two share a token
                job = dataclasses.replace(job, sampling=dataclasses.replace(job.sampling, weigh=()))
            self.runtime.plan = [*job.tokens, *self.encode([TemplateText(reply)]), tiny.IM_END]
        yield from super().run(job, stop)
