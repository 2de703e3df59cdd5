"""Whole chats: each turn's first token with reuse and without, and decoding through the window."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path

import psutil
from cache import contract

import earmark
from earmark.engine import kernels
from earmark.engine.messages import Launch, Stop
from earmark.engine.process import EngineProcess
from earmark.engine.runtime import OnnxRuntime
from earmark.engine.tokenizer import Tokenizer
from earmark.library.installed import InstalledModel
from earmark.paths import Paths
from earmark.settings import change_settings

DOCUMENT_TOKENS, REPLY_TOKENS = 1024, 24
_STORY, _STORY_TOKENS = "Write a long story about a bookshop by the harbour.", 160


def turn_by_turn(model: InstalledModel, threads: int, turns: int) -> list[dict[str, float]]:
    """The same chat twice. In one, another chat takes the generator before every question."""
    document = Paths.locate().data.parent / "contract.txt"
    document.write_text(contract(Tokenizer(model.folder), DOCUMENT_TOKENS), encoding="utf-8")
    rows = []
    with (
        earmark.Assistant(model.name, threads=threads) as reusing,
        earmark.Assistant(model.name, threads=threads, saved_cache=False) as forgetting,
    ):
        chats = {
            "reuse": reusing.new_chat([document], grounding="whole"),
            "none": forgetting.new_chat([document], grounding="whole"),
        }
        other = forgetting.new_chat(system="Be brief.", temporary=True)
        for turn in range(1, turns + 1):
            other.ask("Hello", max_tokens=1)
            other.rewind(0)
            row, said = dict[str, float](), set()
            for name, chat in chats.items():
                before = _cpu_seconds()
                reply = chat.ask(f"What is clause {turn}?", temperature=0, max_tokens=REPLY_TOKENS)
                row[name] = reply.seconds.first_token or reply.seconds.total
                row |= {f"{name}_cpu": _cpu_seconds() - before, "prompt": reply.tokens.prompt}
                said.add(reply.text)
            assert len(said) == 1, "Reuse changed a reply."
            rows.append(row)
    return rows


def through_the_window(model: InstalledModel, threads: int, runs: int) -> dict[str, list[float]]:
    """Tokens a second, in turn with a bare loop on the same graph. Neither drafts."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PySide6.QtCore import QEventLoop, QTimer
    from PySide6.QtWidgets import QApplication

    from earmark.gui.application import favour_the_ui_thread
    from earmark.gui.state.workspace import Workspace
    from earmark.gui.window import Window

    def start_engine(launch: Launch, stop: Stop) -> EngineProcess:
        return EngineProcess(replace(launch, drafting=False), stop)

    def wait(milliseconds: int) -> None:
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()

    app, paths = QApplication(["earmark"]), Paths.locate()
    change_settings(
        paths.settings, model=model.name, threads=threads, temperature=0, max_tokens=_STORY_TOKENS
    )
    speeds: dict[str, list[float]] = {"window": [], "bare": []}
    with contextlib.closing(Window(paths)) as window:
        window.furnish(Workspace(paths, start_engine))
        window.show()
        app.processEvents()
        favour_the_ui_thread()
        for _ in range(runs):
            window.new_chat()
            window.conversation.ask(_STORY)
            while window.conversation.live:
                wait(500)
            wait(1000)
            reply = window.conversation.turns[-1].reply
            assert reply and reply.seconds.first_token
            seconds = reply.seconds.total - reply.seconds.first_token
            speeds["window"].append(reply.tokens.generated / seconds)
            counts = reply.tokens.prompt, reply.tokens.generated
            speeds["bare"].append(_bare_loop(model.folder, threads, *counts))
        before = _cpu_seconds()
        wait(10_000)
        speeds["idle_percent"] = [10 * (_cpu_seconds() - before)]
    return speeds


def _bare_loop(folder: Path, threads: int, prompt: int, count: int) -> float:
    runtime = OnnxRuntime(folder, threads, prepared=True, kernels=kernels.for_model(folder).used)
    runtime.start(1024)
    runtime.append(range(100, 100 + prompt))
    began = time.perf_counter()
    for _ in range(count):
        runtime.step(int(runtime.logits().argmax()))
    return count / (time.perf_counter() - began)


def _cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children()))
