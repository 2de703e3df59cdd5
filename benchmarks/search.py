"""How indexing grows with a folder, and how long a search of it takes beside the first token.

    python benchmarks/search.py squad.json --model smollm2-360m

The files are made from the question set's articles: each has three paragraphs, and a line of its
own, so that no two are the same.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from quality_runs import controller_in, install

from earmark.answer.reply import Reply
from earmark.answer.retrieve import entries_of
from earmark.chat.controller import Controller
from earmark.documents.named import read_named
from earmark.errors import EarmarkError
from earmark.library import search_models
from earmark.progress import Progress
from earmark.search.query import Query, query_for
from earmark.settings import Settings

_EMBEDDING_SECONDS = 8


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", type=Path, help="articles with their questions, as JSON")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--files", type=int, nargs="+", default=[250, 500, 1000])
    parser.add_argument("--questions", type=int, default=5)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    articles, chance = json.loads(args.set.read_bytes()), random.Random(0)
    paragraphs = [part for article in articles for part in article["text"].split("\n\n")]
    asked = [entry["question"] for article in articles for entry in article["questions"]]
    questions = chance.sample(asked, 2 * args.questions)
    settings = Settings(args.model, threads=args.threads, max_tokens=1, saved_cache=False)
    print("| files | clauses | reading, s | indexing, s | indexing a file, ms |")
    print("| --- | --- | --- | --- | --- |")
    for count in sorted(args.files):
        with tempfile.TemporaryDirectory() as home, controller_in(Path(home), settings) as app:
            install(app)
            (folder := Path(home, "files")).mkdir()
            for number in range(count):
                parts = [f"Record {number} of the archive.", *chance.sample(paragraphs, 3)]
                (folder / f"record-{number}.txt").write_text("\n\n".join(parts), encoding="utf-8")
            _measure(app, folder, questions if count == max(args.files) else [])


def _measure(app: Controller, folder: Path, questions: list[str]) -> None:
    chat = app.store.create()
    began = time.perf_counter()
    app.attach(chat, read_named([folder]))
    reading = time.perf_counter() - began
    searcher = app.pipeline.searcher
    entries = entries_of(app.store.document_sets.references(app.store.chat(chat).attachments))

    def search(query: Query) -> float:
        return _seconds(lambda: searcher.ranked(entries, query, lambda: None))

    indexing = search(Query("", {}))
    clauses = sum(count for _, count in searcher.index.documents().values())
    each = 1000 * indexing / len(entries)
    print(f"| {len(entries):,} | {clauses:,} | {reading:.1f} | {indexing:.2f} | {each:.2f} |")
    if not questions:
        return
    # The first of each kind starts a process, which in use happens while the chat model loads.
    search(query_for("Which record is first?"))
    _first_token(app, chat, "Which record is last?")
    half = len(questions) // 2  # each search embeds what it finds, so none is asked twice
    searches = [search(query_for(question)) for question in questions[:half]]
    firsts = [_first_token(app, chat, question) for question in questions[half:]]
    searching, first = statistics.median(searches), statistics.median(firsts)
    print(f"\nSearch {search_models.describe(searcher.models)}, ", end="")
    print(f"median of {half}: {1000 * searching:.0f} ms (longest {1000 * max(searches):.0f} ms)")
    print(f"First token, median of {half}: {first:.2f} s. Search is {searching / first:.1%} of it.")
    began = time.perf_counter()
    for progress in searcher.prepare(entries, lambda: None):
        spent = time.perf_counter() - began
        if isinstance(progress, Progress) and spent > _EMBEDDING_SECONDS:
            whole = spent + (progress.seconds_left or 0)
            print(f"Embedding every clause, at the pace of the first {spent:.0f} s: {whole:.0f} s")
            break
    searcher.close()


def _first_token(app: Controller, chat: str, question: str) -> float:
    app.store.rewind(chat, 0)
    *_, reply = app.ask(chat, question)
    assert isinstance(reply, Reply)
    return reply.seconds.first_token or reply.seconds.total


def _seconds(steps: Callable[[], Iterable[object]]) -> float:
    began = time.perf_counter()
    for _ in steps():
        pass
    return time.perf_counter() - began


if __name__ == "__main__":
    try:
        main()
    except EarmarkError as error:
        sys.exit(str(error))
