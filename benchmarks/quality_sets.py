"""Question sets, as groups of documents with the questions that are asked of each group."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.errors import EarmarkError

_TUNING = slice(1, None, 3)
"""Every third article is for tuning, and its questions are never reported."""


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[str, ...]
    """A labelled question has none where its document does not say."""
    type: str | None = None
    evidence: tuple[str, ...] = ()
    document: str = ""

    @property
    def key(self) -> str:
        """A labelled set asks the same questions of every document."""
        return f"{self.document}: {self.text}" if self.document else self.text


@dataclass(frozen=True)
class Group:
    documents: tuple[Path, ...]
    questions: tuple[Question, ...]


@dataclass(frozen=True)
class Sampling:
    """`articles` are attached together, 0 meaning all. Questions come from `spread` of them."""

    questions: int
    articles: int
    spread: int
    tuning: bool
    seed: int
    longest: int | None = None
    """In characters. A labelled set's longer documents are left out."""


def load(file: Path, scratch: Path, sampling: Sampling) -> list[Group]:
    """Documents that the file holds as text are written under `scratch`, to be read as files."""
    try:
        entries = json.loads(file.read_bytes())
        if "name" in entries[0] or "files" in entries[0]:
            return _from_labelled(entries, scratch, sampling)
        if "questions" in entries[0]:
            return _from_articles(entries, scratch, sampling)
        return _from_questions(entries, file.parent, scratch, sampling)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise EarmarkError(
            f"{file} is not a question set ({error!r}). docs/quality.md shows the forms."
        ) from error


def holds_versions(file: Path) -> bool:
    try:
        return "changes" in json.loads(file.read_bytes())[0]
    except (OSError, ValueError, LookupError, TypeError):
        return False  # `load` says what is wrong with it


def _from_labelled(documents: list[Any], scratch: Path, sampling: Sampling) -> list[Group]:
    """The first, third and so on are for tuning. A larger sample extends a smaller."""
    half = documents[0 if sampling.tuning else 1 :: 2]
    half = [{"name": next(iter(document.get("files", "-")))} | document for document in half]
    if sampling.longest:
        half = [each for each in half if sum(map(len, _files(each).values())) <= sampling.longest]
    every = [
        Question(q["question"], tuple(q["gold"]), q["type"], tuple(q["evidence"]), document["name"])
        for document in half
        for q in document["questions"]
    ]
    random.Random(sampling.seed).shuffle(every)
    groups = []
    for document in half:
        if asked := [q for q in every[: sampling.questions] if q.document == document["name"]]:
            paths = (
                _written({"title": Path(name).stem, "text": text}, scratch, Path(name).suffix)
                for name, text in _files(document).items()
            )
            groups.append(Group(tuple(paths), tuple(asked)))
    return groups


def _files(document: dict[str, Any]) -> dict[str, str]:
    return document.get("files") or {document["name"]: document["text"]}


def _from_articles(articles: list[Any], scratch: Path, sampling: Sampling) -> list[Group]:
    chance = random.Random(sampling.seed)
    tuning = articles[_TUNING] if len(articles) > sampling.spread else []
    pool = tuning if sampling.tuning else [a for a in articles if a not in tuning]
    asked_of = chance.sample(pool, min(sampling.spread, len(pool)))
    decks = [chance.sample(a["questions"], len(a["questions"])) for a in asked_of]
    # Dealt in turn, so that a long article does not dominate and a larger sample extends a smaller.
    dealt = [
        (article, _question(deck[place]))
        for place in range(max(map(len, decks), default=0))
        for article, deck in zip(asked_of, decks, strict=True)
        if place < len(deck)
    ][: sampling.questions]
    size = sampling.articles
    sets = [asked_of[i : i + size] for i in range(0, len(asked_of), size)] if size else [articles]
    groups = (
        Group(
            tuple(_written(article, scratch) for article in together),
            tuple(question for article, question in dealt if article in together),
        )
        for together in sets
    )
    return [group for group in groups if group.questions]


def _from_questions(
    entries: list[Any], beside: Path, scratch: Path, sampling: Sampling
) -> list[Group]:
    groups: dict[tuple[Path, ...], list[Question]] = {}
    shuffled = random.Random(sampling.seed).sample(list(enumerate(entries)), len(entries))
    for number, entry in shuffled[: sampling.questions]:
        documents = tuple(
            beside / document
            if isinstance(document, str)
            else _written(document, scratch / str(number))
            for document in entry["documents"]
        )
        groups.setdefault(documents, []).append(_question(entry))
    return [Group(documents, tuple(questions)) for documents, questions in groups.items()]


def _question(entry: dict[str, Any]) -> Question:
    if not isinstance(entry["answers"], list) or not entry["answers"]:
        raise ValueError(f"no list of answers for {entry['question']}")
    return Question(entry["question"].strip(), tuple(map(str, entry["answers"])))


def _written(document: dict[str, str], folder: Path, suffix: str = "") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (re.sub(r'[\\/:*?"<>|]', " ", document["title"])[:100] + (suffix or ".txt"))
    path.write_text(document["text"], encoding="utf-8")
    return path
