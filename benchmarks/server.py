"""The server under OpenAI's own client: python benchmarks/server.py [--model NAME]

Two clients take turns on different long prompts, across a restart. Then eight send requests at
once, and some hang up. Each reply must be the one that its question gets alone.
"""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai
import psutil
from cache import contract

from earmark.engine.tokenizer import Tokenizer
from earmark.library.installed import ModelLibrary
from earmark.paths import Paths
from earmark.progress import format_bytes

PROMPT_TOKENS, CLIENTS, REQUESTS, WAVES = 3000, 8, 200, 5
_THINGS = ("fox", "whale", "violin", "glacier", "tractor", "comet", "teapot", "bridge")


@contextlib.contextmanager
def serving(model: str) -> Iterator[tuple[openai.OpenAI, psutil.Process]]:
    command = [sys.executable, "-m", "earmark", "serve", "--port", "0", "--model", model]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = server.stdout.readline().decode().strip() or sys.exit("The server did not start.")
            direct = openai.DefaultHttpxClient(trust_env=False)
            with openai.OpenAI(base_url=url, api_key="-", max_retries=0, http_client=direct) as it:
                yield it, server
        finally:
            server.terminate()


def ask(client: openai.OpenAI, messages: list[Any], *, stream: bool = False) -> Any:
    return client.chat.completions.create(
        model="any", messages=messages, temperature=0, max_tokens=16, stream=stream
    )


def alternate(client: openai.OpenAI, chats: dict[str, list[Any]], rounds: int) -> None:
    for _ in range(rounds):
        for name, messages in chats.items():
            turn = len(messages) // 2 + 1
            messages.append({"role": "user", "content": f"What does clause {turn} say?"})
            began, reply = time.perf_counter(), ask(client, messages)
            seconds, usage = time.perf_counter() - began, reply.usage
            computed = usage.prompt_tokens - usage.prompt_tokens_details.cached_tokens
            print(f"| {name} | {turn} | {usage.prompt_tokens:,} | {computed:,} | {seconds:.2f} |")
            messages.append({"role": "assistant", "content": reply.choices[0].message.content})


def crowd(client: openai.OpenAI, server: psutil.Process) -> None:
    questions = [[{"role": "user", "content": f"Describe a {thing}."}] for thing in _THINGS]
    alone = [ask(client, question).choices[0].message.content for question in questions]
    assert len(set(alone)) == len(alone)

    def request(number: int) -> str:
        chance = random.Random(number)
        which, manner = chance.randrange(len(questions)), chance.random()
        if manner < 0.4:
            said = ask(client, questions[which]).choices[0].message.content
            return "whole" if said == alone[which] else "CROSSED"
        said = ""
        with ask(client, questions[which], stream=True) as chunks:
            for chunk in chunks:
                said += chunk.choices[0].delta.content or ""
                if manner > 0.8 and said:
                    return "hung up" if alone[which].startswith(said) else "CROSSED"
        return "streamed" if said == alone[which] and chunk.choices[0].finish_reason else "CROSSED"

    outcomes, sizes = Counter[str](), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        for wave in range(WAVES):
            outcomes.update(pool.map(request, range(wave, REQUESTS, WAVES)))
            sizes.append(sum(p.memory_info().rss for p in (server, *server.children())))
    print(f"\n{REQUESTS} requests from {CLIENTS} clients: {dict(outcomes)}.")
    print(f"Memory after each {REQUESTS // WAVES}: {', '.join(map(format_bytes, sizes))}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="smollm2-135m")
    model = ModelLibrary(Paths.locate().models).add(parser.parse_args().model)
    text = contract(Tokenizer(model.folder), PROMPT_TOKENS)
    chats: dict[str, list[Any]] = {
        name: [{"role": "system", "content": f"Contract {name}\n{text}"}] for name in "AB"
    }
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(EARMARK_MODELS=str(model.folder.parent), EARMARK_HOME=home)
        print("| client | turn | prompt tokens | computed | seconds |\n|---|---|---|---|---|")
        with serving(model.name) as (client, _):
            alternate(client, chats, 3)
        print("| a restart | | | | |")
        with serving(model.name) as (client, server):
            alternate(client, chats, 1)
            crowd(client, server)


if __name__ == "__main__":
    main()
