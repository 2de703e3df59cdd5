"""What the saved cache gains and costs: python benchmarks/cache.py [--model NAME]

Each figure is compared with reading the same documents again in this run. Loading the model is
left out of all of them. Chats and blocks go to a temporary folder.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

import earmark
from earmark.engine.blocks import BlockStore
from earmark.engine.session import capacity_for
from earmark.engine.spec import Spec
from earmark.engine.tokenizer import Tokenizer
from earmark.library.installed import ModelLibrary
from earmark.paths import Paths
from earmark.progress import format_bytes

_REPLY_TOKENS = 32
_PARTIES = ("tenant", "landlord", "guarantor", "surveyor", "insurer")
_DUTIES = (
    "repair the roof",
    "pay the rates",
    "test the alarms",
    "clear the yard",
    "paint the hall",
)


def contract(tokenizer: Tokenizer, tokens: int) -> str:
    """Seeded clauses that come to about this many tokens."""
    chance, clauses = random.Random(0), list[str]()
    while len(tokenizer.encode(["\n".join(clauses)])) < tokens:
        clauses.append(
            f"{len(clauses) + 1}. The {chance.choice(_PARTIES)} shall {chance.choice(_DUTIES)} "
            f"within {chance.randint(5, 90)} days, or else owe {chance.randint(10, 900)} pounds."
        )
    return "\n".join(clauses)


def ask_in_new_process(model: str, document: Path, question: str, *flags: str) -> dict[str, Any]:
    """The reply's JSON, with `peak`: the most memory that the command's processes held."""
    command = [sys.executable, "-m", "earmark", "ask", question, "--doc", str(document), "--json"]
    command += ["--model", model, "--grounding", "whole", "--temperature", "0", *flags]
    command += ["--max-tokens", str(_REPLY_TOKENS)]
    peak = 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            except psutil.Error:
                continue
            time.sleep(0.25)
        return {**json.load(process.stdout), "peak": peak}


def measure(model: str, tokens: int, runs: int) -> None:
    paths = Paths.locate()
    installed = ModelLibrary(paths.models).add(model)
    document = paths.data.parent / "contract.txt"
    document.write_text(contract(Tokenizer(installed.folder), tokens), encoding="utf-8")
    store = BlockStore(paths.blocks)

    def question(number: int) -> str:
        return f"What does clause {number + 1} say?"

    unsaved, saved, relaunched = [], [], []
    for run in range(runs):
        store.clear()
        unsaved.append(ask_in_new_process(model, document, question(0), "--no-saved-cache"))
        saved.append(ask_in_new_process(model, document, question(0)))
        one_chat = store.size()
        relaunched.append(ask_in_new_process(model, document, question(run + 1)))

    new_chat, switched = [], []
    with earmark.Assistant(model) as assistant:

        def first_token(chat: earmark.Chat, number: int) -> float:
            reply = chat.ask(question(number), temperature=0, max_tokens=_REPLY_TOKENS)
            return reply.seconds.first_token or reply.seconds.total

        # A temporary chat displaces the documents from memory without adding to the disk.
        other = assistant.new_chat(system="Be brief.", temporary=True)
        chats = []
        for number in range(8):  # with the last run's two, ten chats
            first_token(other, number)
            chats.append(assistant.new_chat([document], grounding="whole"))
            new_chat.append(first_token(chats[-1], 10 + number))
        ten_chats = store.size()
        for number, chat in enumerate(chats):
            first_token(other, number)
            switched.append(first_token(chat, 20 + number))

    def seconds(replies: list[dict[str, Any]]) -> list[float]:
        return [reply["seconds"]["first_token"] for reply in replies]

    prompt, again = saved[0]["tokens"]["prompt"], statistics.median(seconds(unsaved))
    print(f"{model}, a prompt of {prompt:,} tokens, replies of at most {_REPLY_TOKENS}\n")
    print("| first token | seconds: median (range) | against reading again |\n|---|---|---|")
    for title, times in {
        "reading again, not saving": seconds(unsaved),
        "the first read, saving": seconds(saved),
        "a new process": seconds(relaunched),
        "a new chat": new_chat,
        "back from another chat": switched,
    }.items():
        median = statistics.median(times)
        gain = (
            f"{again / median:.0f}× sooner" if median < again / 2 else f"{median / again - 1:+.1%}"
        )
        print(f"| {title} | {median:.2f} ({min(times):.2f}–{max(times):.2f}) | {gain} |")
    print(f"\nTen chats take {ten_chats / one_chat:.2f} times one chat's {format_bytes(one_chat)}.")
    spec = Spec.read(installed.folder)
    cache = capacity_for(prompt + 1, spec.context) * spec.bytes_per_token
    peak = max(reply["peak"] for reply in (*unsaved, *saved, *relaunched))
    rest = peak - installed.size_bytes - cache
    print(
        f"Peak memory is {format_bytes(peak)}: weights {format_bytes(installed.size_bytes)}, "
        f"cache {format_bytes(cache)}, and {format_bytes(rest)} more."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    os.environ["EARMARK_MODELS"] = str(Paths.locate().models)
    with tempfile.TemporaryDirectory() as home:
        os.environ["EARMARK_HOME"] = home
        measure(args.model, args.tokens, args.runs)


if __name__ == "__main__":
    main()
