"""What the saved cache gains and costs. docs/performance.md has the method and the results.

python benchmarks/cache.py [--model NAME] [--device NAME] [--document FILE.txt] [--tokens N]
                           [--out FOLDER]

A document is read once, and then asked about in new processes and new chats. With --out, the
blocks and each result are kept there, and the same command goes on where it stopped.
"""

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

import earmark
from earmark.engine import kernels, processor
from earmark.engine.blocks import BlockStore
from earmark.engine.tokenizer import Tokenizer
from earmark.host.placement import Placement
from earmark.library.installed import ModelLibrary
from earmark.paths import Paths, write_atomically
from earmark.progress import format_bytes

Results = dict[str, Any]
_REPLY_TOKENS, _CHATS = 8, 3
_QUESTIONS = ("Who are the parties?", "Which law governs?", "When does it end?", "Who pays?")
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


def beginning(text: str, tokenizer: Tokenizer, tokens: int) -> str:
    """The start of `text` that comes to about this many tokens."""
    if (found := len(tokenizer.encode([text]))) < tokens:
        sys.exit(f"The document has only {found:,} tokens.")
    while found > tokens:
        text = text[: len(text) * tokens // found]
        found = len(tokenizer.encode([text]))
    return text


def ask_in_new_process(model: str, device: str, document: Path, question: str) -> Results:
    """The reply's JSON, with the most memory that the command's processes held together.

    `started` is the time from starting the command to the reply's first token. It is worked out
    from the command's whole time, so it includes what the command does after the reply.
    """
    command = [sys.executable, "-m", "earmark", "ask", question, "--doc", str(document), "--json"]
    command += ["--model", model, "--grounding", "whole", "--temperature", "0"]
    command += ["--max-tokens", str(_REPLY_TOKENS), "--device", device]
    peak, began = 0, time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while True:
            try:
                output, _ = process.communicate(timeout=0.25)
                break
            except subprocess.TimeoutExpired:
                with contextlib.suppress(psutil.Error):
                    family = process, *process.children(recursive=True)
                    peak = max(peak, sum(member.memory_info().rss for member in family))
        whole = time.perf_counter() - began
        if process.returncode:
            sys.exit(f"This failed: {' '.join(command)}\n{output.decode()}")
    reply = json.loads(output)
    if reply["coverage"]["documents"][0]["read"] != "whole":
        sys.exit("The document did not fit whole.")
    if reply["device"] != device:
        sys.exit(f"The model did not run on {device}. `earmark doctor` says why.")
    seconds = reply["seconds"]
    return {**reply, "peak": peak, "started": whole - seconds["total"] + seconds["first_token"]}


def in_one_process(model: str, device: str, document: Path) -> dict[str, list[float]]:
    """Seconds to the first token in new chats, and on coming back to each of them."""
    with earmark.Assistant(model, device=device) as assistant:
        other = assistant.new_chat(system="Be brief.", temporary=True)

        def first_token(chat: earmark.Chat, number: int) -> float:
            # A temporary chat displaces the document from memory without adding to the disk.
            other.ask("Hello", max_tokens=1)
            question = f"What does clause {number} say?"
            reply = chat.ask(question, temperature=0, max_tokens=_REPLY_TOKENS)
            return reply.seconds.first_token or reply.seconds.total

        chats = [assistant.new_chat([document], grounding="whole") for _ in range(_CHATS)]
        return {
            "in a new chat": [first_token(chat, 10 + n) for n, chat in enumerate(chats)],
            "back from another chat": [first_token(chat, 20 + n) for n, chat in enumerate(chats)],
        }


def measure(args: argparse.Namespace, record: Path) -> Results:
    paths = Paths.locate()
    library, store = ModelLibrary(paths.models), BlockStore(paths.blocks)
    model = library.find(args.model) or library.add(args.model)
    tokenizer, document = Tokenizer(model.folder), record.with_name("contract.txt")
    text = args.document.read_text("utf-8") if args.document else contract(tokenizer, args.tokens)
    document.write_text(beginning(text, tokenizer, args.tokens), encoding="utf-8")
    results: Results = json.loads(record.read_bytes()) if record.exists() else {}

    def once(key: str, work: Callable[[], object]) -> None:
        if key not in results:
            results[key] = work()
            write_atomically(record, json.dumps(results, indent=1).encode())

    def ask(question: str) -> Results:
        return ask_in_new_process(args.model, args.device, document, question)

    def first_read() -> Results:
        store.clear()  # a read that was cut short cannot be timed
        # A device is probed only once, so that is no part of a read.
        Placement(paths.probes).choose(library.builds(model.name), args.device, lambda: False)
        return {**ask(_QUESTIONS[0]), "disk": store.size()}

    on_cpu = args.device == "cpu"
    operators = kernels.for_computer().identity if on_cpu else args.device
    conditions = [model.fingerprint, operators, document.stat().st_size]
    once("conditions", lambda: conditions)
    if results["conditions"] != conditions:
        sys.exit(
            f"{record} is of another model, device, document or build of the kernels. Delete it."
        )
    once("read", first_read)
    once("reopened", lambda: [ask(q) for q in _QUESTIONS[1:]])
    once("chats", lambda: in_one_process(args.model, args.device, document))
    once("disk", store.size)
    where = kernels.for_model(model.folder).reason if on_cpu else f"It runs on {args.device}."
    results["title"] = f"{model.name}, {processor.name()}. {where}"
    return results


def tables(results: Results) -> Iterator[str]:
    read, reopened = results["read"], results["reopened"]
    tokens, again = read["tokens"], read["seconds"]["first_token"]
    yield f"{results['title']} The prompt has {tokens['prompt']:,} tokens.\n"
    yield "| first token | seconds | against reading it |\n|---|---|---|"
    yield f"| reading it, and saving | {again:.1f} | |"

    def row(title: str, times: list[float], reading: float) -> str:
        median = statistics.median(times)
        spread = f"{median:.2f} ({min(times):.2f}–{max(times):.2f})"
        return f"| {title} | {spread} | {reading / median:.0f}× sooner |"

    firsts = [reply["seconds"]["first_token"] for reply in reopened]
    yield row("in a new process, once the model is loaded", firsts, again)
    started = [reply["started"] for reply in reopened]
    yield row("in a new process, with starting and loading", started, read["started"])
    yield from (row(title, times, again) for title, times in results["chats"].items())
    peak = max(reply["peak"] for reply in (read, *reopened))
    each = read["disk"] / (tokens["prompt"] + tokens["generated"])
    chats = 1 + len(reopened) + _CHATS
    yield "\n| cost | |\n|---|---|"
    yield f"| peak memory of all processes | {peak / 1e9:.2f} GB |"
    yield f"| on disk | {format_bytes(read['disk'])}: {each:,.0f} bytes a token |"
    yield f"| after {chats} chats about it | {results['disk'] / read['disk']:.2f} times that |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--document", type=Path, help="UTF-8 text, in place of seeded clauses")
    parser.add_argument("--tokens", type=int, default=4096, help="how much of it to take")
    parser.add_argument("--out", type=Path, help="the folder that keeps blocks and results")
    args = parser.parse_args()
    os.environ["EARMARK_MODELS"] = str(Paths.locate().models)
    with tempfile.TemporaryDirectory() as temporary:
        home = (args.out or Path(temporary)).absolute()
        home.mkdir(parents=True, exist_ok=True)
        os.environ["EARMARK_HOME"] = str(home)
        print("\n".join(tables(measure(args, home / "results.json"))))


if __name__ == "__main__":
    main()
