"""Plants deadlines evenly through a long contract, and has them listed and the contract summarised.

The notes on parts stay in the results folder, so a run that is stopped goes on where it was.
"""

import json
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from earmark.answer.jobs import requests
from earmark.answer.reply import Reply
from earmark.answer.request import Job
from earmark.chat.controller import Controller
from earmark.documents.named import read_named
from earmark.progress import Progress

_CHARACTERS, _FACTS, _FIFTHS = 110_000, 40, 5
_WHO = ("The surveyor", "Each courier", "The escrow holder", "The archivist", "The site manager")
_WHAT = (
    *("the asbestos register", "a list of key holders", "the lift certificate", "the seed samples"),
    *("the meter readings", "a signed inventory", "the translated manual", "the spare badges"),
)
_FORMS = (
    "{who} shall deliver {what} by {day} March 2031.",
    "{who} has {day} business days from the request to hand over {what}.",
    "No later than June {day}, 2032, {what} must be filed.",
    "The last day for lodging {what} is {day} October 2030.",
    "Within {day} weeks of completion, {what} will be returned to the owner.",
)


def report(file: Path, scratch: Path, controller: Controller, seed: int) -> Iterator[str]:
    texts = [entry["text"] for entry in json.loads(file.read_bytes())]
    text, facts = _planted(min(texts, key=lambda text: abs(len(text) - _CHARACTERS)), seed)
    scratch.mkdir(parents=True, exist_ok=True)
    (path := scratch / "planted.txt").write_text(text, encoding="utf-8")
    batch = read_named([path])
    chat, length = controller.store.create(), len(batch.documents[0].text)
    controller.attach(chat, batch)
    yield f"{length:,} characters.\n"
    yield "| job | result | tokens computed | seconds |\n|---|---|---|---|"

    def row(name: str, result: str, reply: Reply) -> str:
        (scratch / f"{name}.json").write_text(json.dumps(reply.to_json()), encoding="utf-8")
        return f"| {name} | {result} | {reply.tokens.computed:,} | {reply.seconds.total:.0f} |"

    for name in ("extract", "extract again"):
        reply = _run(controller, chat, *requests.extraction("deadlines"))
        found = sum(any(fact in item.text for item in reply.items) for fact in facts)
        yield row(name, f"{found} of {len(facts)} planted, among {len(reply.items)} items", reply)
    for name in ("summarise", "summarise again"):
        reply = _run(controller, chat, *requests.summary())
        fifths = {_FIFTHS * source.start // length for source in reply.sources}
        marked = f"{len(reply.unsupported)} marked as unsupported"
        yield row(name, f"{len(reply.citations)} points cite {len(fifths)} fifths; {marked}", reply)


def _planted(text: str, seed: int) -> tuple[str, list[str]]:
    """Each fact follows a sentence, inside its paragraph."""
    chance, ends = random.Random(seed), [end.end() for end in re.finditer(r"[a-z]{4}\. ", text)]
    kinds = [(form, what) for form in _FORMS for what in _WHAT]
    facts = [
        form.format(who=chance.choice(_WHO), what=what, day=chance.randint(2, 28))
        for form, what in chance.sample(kinds, _FACTS)
    ]
    for number, fact in reversed(list(enumerate(facts))):
        wanted = (2 * number + 1) * ends[-1] // (2 * _FACTS)
        place = min(ends, key=lambda end: abs(end - wanted))
        text = f"{text[:place]}{fact} {text[place:]}"
    return text, facts


def _run(controller: Controller, chat: str, question: str, job: Job) -> Reply:
    controller.store.rewind(chat, 0)
    for event in controller.ask(chat, question, job=job):
        if isinstance(event, Progress) and event.total:
            print(f"{event.label}: {event.done / event.total:.0%}", file=sys.stderr, flush=True)
    assert isinstance(event, Reply)
    return event
