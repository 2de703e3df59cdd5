"""The Python API. `earmark` exports it; every other module may change between releases."""

import atexit
import contextlib
import logging
import os
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from earmark.answer.answer_type import AnswerType, answer_type
from earmark.answer.events import Delta
from earmark.answer.jobs import requests
from earmark.answer.reply import Reply, Source
from earmark.answer.request import AUTO, Job, job_named
from earmark.chat.controller import Controller
from earmark.documents.document import Batch
from earmark.documents.named import read_named, require_files
from earmark.errors import EarmarkError
from earmark.export.comparison import export_comparison
from earmark.export.items import check_destination, export_items
from earmark.export.review import export_review, table_of, to_json
from earmark.host.model import ModelHost
from earmark.lock.access import unlock
from earmark.matters import transfer
from earmark.matters.matters import Matters, usable
from earmark.matters.sync import Synced, sync
from earmark.matters.text_search import TextSearch
from earmark.paths import Paths, path_from
from earmark.progress import Notice, harmless, ignore
from earmark.review.columns import Column, Question, columns_of
from earmark.review.grid import ALL_FILES
from earmark.review.question_sets import QuestionSets
from earmark.review.reviews import Reviews
from earmark.review.rows import Row
from earmark.settings import Settings, load_settings
from earmark.storage.attach import attach, stored_scans
from earmark.storage.document_sets import Attachment
from earmark.storage.erase import deleting
from earmark.storage.lock import Lock as Lock
from earmark.storage.store import Store
from earmark.versions import changes

_log = logging.getLogger("earmark")
PathLike = str | os.PathLike[str]


def _warn(text: str) -> None:
    """It may name a file, and a script's log may be a terminal."""
    _log.warning(harmless(text))


def compare(old: PathLike, new: PathLike, *, out: PathLike | None = None) -> dict[str, Any]:
    """What changed between two files, as `earmark compare --json` gives it. It needs no model.

    `out` is a .docx with tracked changes, an .html or a .json file to write as well.
    """
    paths = require_files(path_from(old), path_from(new))
    comparison = changes.compare(*read_named(paths).versions(*paths))
    if out is not None:
        export_comparison(comparison, path_from(out), paths)
    return comparison.to_json()


class Assistant:
    """One model and the user's stored chats, for one thread at a time.

    What is left as None follows the user's settings. A catalogue model that is not installed is
    downloaded. The model loads at the first question, and stays until `close`.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        context: int | None = None,
        device: str | None = None,
        threads: int | None = None,
        saved_cache: bool | None = None,
        passphrase: str | None = None,
    ) -> None:
        paths = Paths.locate()
        unlock(paths, passphrase)
        settings = load_settings(paths.settings).overridden(
            model=model, context=context, device=device, threads=threads, saved_cache=saved_cache
        )
        self._host = ModelHost(paths, settings)
        self._host.install_if_missing(ignore, _warn)
        self._controllers: dict[bool, Controller] = {}
        self._turn: Generator[object, None, None] | None = None
        self._closed = False
        atexit.register(self.close)  # or what was just read might never reach the disk

    def new_chat(
        self,
        documents: PathLike | Iterable[PathLike] = (),
        *,
        system: str | None = None,
        grounding: str | None = None,
        temporary: bool = False,
    ) -> "Chat":
        """`documents` are files or folders. A `temporary` chat writes nothing to disk."""
        Settings().overridden(system_prompt=system, grounding=grounding)  # refuses bad values
        store, began = self._controller(temporary).store, time.perf_counter()
        batch = self._read(documents, temporary=temporary)
        with store.database.writing():
            chat = store.create(system=system, grounding=grounding)
            attach(store, store.chat(chat).document_set, batch)
        return Chat(self, chat, temporary, time.perf_counter() - began)

    def open_chat(self, chat_id: str) -> "Chat":
        self._controller(temporary=False).store.chat(chat_id)
        return Chat(self, chat_id, temporary=False)

    def new_review(
        self,
        questions: PathLike | Iterable[Question],
        documents: PathLike | Iterable[PathLike],
        *,
        each: bool = False,
    ) -> "Review":
        """`questions` is a set's name, a file, or a list of questions and columns.

        Nothing is asked until `Review.run`.
        """
        columns = self._columns(questions)
        return Review(self, self._reviews().create(columns, self._read(documents), each=each))

    def open_review(self, review_id: str) -> "Review":
        return Review(self, self._reviews().review(review_id).id)

    def new_matter(
        self, name: str, documents: PathLike | Iterable[PathLike] = (), *, instructions: str = ""
    ) -> "Matter":
        """`documents` are files, or folders to watch."""
        paths, matters = usable(_paths(documents)), self._matters()
        with matters.store.database.writing(durable=True):
            matter = Matter(self, matters.create(name, instructions).id)
            notices = matters.watch(matter._id, paths)
        for notice in notices:
            _warn(notice)
        matter._sync()
        return matter

    def open_matter(self, name: str) -> "Matter":
        return Matter(self, self._matters().named(name).id)

    def import_matter(
        self, file: PathLike, *, name: str | None = None, passphrase: str | None = None
    ) -> "Matter":
        store = self._matters().store
        return Matter(self, transfer.import_matter(store, path_from(file), name, passphrase))

    def matters(self) -> list[str]:
        """Their names."""
        return [matter.name for matter in self._matters().all()]

    def question_sets(self) -> list[dict[str, Any]]:
        """As `earmark reviews sets --json` gives them."""
        return [each.to_json() for each in self._question_sets().all()]

    def save_question_set(
        self, name: str, questions: PathLike | Iterable[Question], *, replace: bool = False
    ) -> None:
        self._question_sets().save(name, self._columns(questions), replace=replace)

    def close(self) -> None:
        """Finish saving, and unload the model."""
        atexit.unregister(self.close)
        self._end_turn()
        self._closed = True
        self._host.unload()
        for controller in self._controllers.values():
            controller.close()
            controller.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _controller(self, temporary: bool) -> Controller:
        if self._closed:
            raise EarmarkError("This assistant has been closed. Make a new one.")
        if temporary not in self._controllers:
            store = Store(None if temporary else self._host.paths.database)
            self._controllers[temporary] = Controller(store, self._host)
        return self._controllers[temporary]

    def _read(self, documents: PathLike | Iterable[PathLike], *, temporary: bool = False) -> Batch:
        return read_named(_paths(documents), recall=stored_scans(self._controller(temporary).store))

    def _reviews(self) -> Reviews:
        self._end_turn()
        controller = self._controller(temporary=False)
        return Reviews(controller.store, controller.pipeline)

    def _matters(self) -> Matters:
        self._end_turn()
        return Matters(self._controller(temporary=False).store)

    def _question_sets(self) -> QuestionSets:
        return QuestionSets(self._controller(temporary=False).store)

    def _columns(self, questions: PathLike | Iterable[Question]) -> list[Column]:
        if isinstance(questions, str | os.PathLike):
            return self._question_sets().columns(os.fspath(questions), _warn)
        return columns_of(questions)

    def _end_turn(self) -> None:
        """A stream that was left, but is still referred to, must let go of the model."""
        if self._turn:
            self._turn.close()


class Chat:
    """A conversation, from `Assistant.new_chat` or `Assistant.open_chat`."""

    def __init__(
        self, assistant: Assistant, chat_id: str, temporary: bool, reading_seconds: float = 0
    ) -> None:
        self.id = chat_id
        self._assistant, self._temporary = assistant, temporary
        self._reading_seconds = reading_seconds

    @property
    def documents(self) -> list[str]:
        """The names of the chat's documents."""
        store = self._assistant._controller(self._temporary).store
        return [attachment.name for attachment in store.chat(self.id).attachments]

    @property
    def last_reply(self) -> Reply | None:
        """The reply that ends the current branch, such as the one that `stream` just wrote."""
        branch = self._assistant._controller(self._temporary).store.chat(self.id).branch
        return branch[-1].reply if branch else None

    def ask(
        self,
        question: str,
        *,
        temperature: float | None = None,
        max_tokens: int | None = None,
        top_p: float | None = None,
        top_k: int | None = None,
        seed: int | None = None,
        type: str | None = None,
        choices: Sequence[str] = (),
        job: str = "auto",
    ) -> Reply:
        """With a `type` (text, yes/no, date, number or choice), the reply has a `value`.

        The model chooses the `job`, unless it is answer, summarise, extract, compare or calculate.
        """
        wanted, sampling = answer_type(type, choices), (temperature, max_tokens, top_p, top_k, seed)
        return _reply_of(self._run(question, *sampling, wanted, job_named(job)))

    def summarise(self, focus: str | None = None) -> Reply:
        """Reads every part. `focus` is a subject, or names a part, such as "Article 5"."""
        question, job = requests.summary(focus)
        return _reply_of(self._run(question, job=job))

    def extract(self, what: str, *, out: PathLike | None = None) -> Reply:
        """The reply's `items` are every instance of `what`. `out` is a table to write as well."""
        question, job = requests.extraction(what)
        inputs = [attachment.path for attachment in self._idle().store.chat(self.id).attachments]
        if out is not None:
            check_destination(path_from(out), inputs)
        reply = _reply_of(self._run(question, job=job))
        if out is not None:
            export_items(reply, question, path_from(out), inputs)
        return reply

    def stream(
        self,
        question: str,
        *,
        temperature: float | None = None,
        max_tokens: int | None = None,
        top_p: float | None = None,
        top_k: int | None = None,
        seed: int | None = None,
    ) -> Iterator[str]:
        """The reply in pieces. Leaving the loop stops it, and keeps what was yielded.

        So does another call on the same assistant, after which reading on raises `EarmarkError`.
        """
        events = self._run(question, temperature, max_tokens, top_p, top_k, seed)
        with contextlib.closing(events):
            for event in events:
                if isinstance(event, Delta) and event.text:
                    yield event.text
                elif isinstance(event, Reply):
                    return
        raise EarmarkError(
            "This reply was stopped by another call on its assistant, and is stored as far as it "
            "was read. Read a stream to its end before the next call."
        )

    def search(self, question: str) -> list[Source]:
        """The passages of the chat's documents that bear on a question, best first."""
        if not question.strip():
            raise EarmarkError("The question is empty.")
        controller = self._idle()
        self._sync()
        attachments = controller.store.chat(self.id).attachments
        documents = controller.store.document_sets.references(attachments)
        return controller.pipeline.search(documents, question)

    def rewind(self, to: int) -> None:
        """Keep the first `to` turns as the current branch. The others stay stored."""
        self._idle().store.rewind(self.id, to)

    def remove_turn(self, number: int) -> None:
        """Go on in a branch without this turn, counted from 1."""
        self._idle().store.remove_turn(self.id, number)

    def add_document(self, path: PathLike, *, password: str | None = None) -> None:
        """Add a file or a folder, or read a changed file again."""
        controller, began = self._idle(), time.perf_counter()
        recall = stored_scans(controller.store)
        controller.attach(self.id, read_named([path_from(path)], lambda _: password, recall=recall))
        self._reading_seconds += time.perf_counter() - began

    def remove_document(self, name: PathLike) -> None:
        self._idle().detach(self.id, os.fspath(name))

    def _idle(self) -> Controller:
        self._assistant._end_turn()
        return self._assistant._controller(self._temporary)

    def _sync(self) -> None:
        if matter := self._idle().store.chat(self.id).matter:
            Matter(self._assistant, matter)._sync()

    def _run(
        self,
        question: str,
        temperature: float | None = None,
        max_tokens: int | None = None,
        top_p: float | None = None,
        top_k: int | None = None,
        seed: int | None = None,
        wanted: AnswerType | None = None,
        job: Job = AUTO,
    ) -> Generator[object, None, None]:
        controller = self._idle()
        settings = controller.host.settings.overridden(
            temperature=temperature, max_tokens=max_tokens, top_p=top_p, top_k=top_k, seed=seed
        )
        self._sync()
        seconds, self._reading_seconds = self._reading_seconds, 0
        turn = controller.ask(
            self.id,
            question,
            settings=settings,
            reading_seconds=seconds,
            answer_type=wanted,
            job=job,
        )
        self._assistant._turn = turn
        return turn


class Review:
    """A grid of questions and files, from `Assistant.new_review` or `Assistant.open_review`.

    A cell is named by its `document`, which is None where the files are asked together, and by
    its column's name or question. `by` is a person's name, by default that of the account.
    """

    def __init__(self, assistant: Assistant, review_id: str) -> None:
        self.id, self._assistant = review_id, assistant

    @property
    def rows(self) -> list[dict[str, Any]]:
        """As in the JSON of `earmark review`."""
        return list(to_json(table_of(self._assistant._reviews(), self.id))["rows"])

    def run(self) -> Self:
        """Ask the cells that have no answer yet."""
        for event in self._assistant._reviews().run(self.id):
            if isinstance(event, Notice):
                _warn(event.text)
        return self

    def add_documents(self, documents: PathLike | Iterable[PathLike]) -> None:
        """Add files or folders, or read changed files again."""
        self._assistant._reviews().add_files(self.id, self._assistant._read(documents))

    def add_questions(self, questions: PathLike | Iterable[Question]) -> None:
        self._assistant._reviews().add_columns(self.id, self._assistant._columns(questions))

    def correct(
        self, document: str | None, column: str, answer: str, *, by: str | None = None
    ) -> None:
        """The answer must suit the column's type. An empty one means "not found"."""
        self._assistant._reviews().cells.correct(self._cell(document, column).id, answer, by=by)

    def check(self, document: str | None, column: str, *, by: str | None = None) -> None:
        cell = self._cell(document, column)
        if not self._assistant._reviews().cells.check([cell.id], by=by) and not cell.checked:
            raise EarmarkError("That cell has no answer to check.")

    def export(self, out: PathLike) -> None:
        export_review(self._assistant._reviews(), self.id, path_from(out))

    def _cell(self, document: str | None, column: str) -> Row:
        for row in self._assistant._reviews().rows(self.id):
            if row.document == document and column in (row.column.heading, row.question):
                return row
        raise EarmarkError(f"This review has no cell for {document or ALL_FILES} under {column}.")


class Matter:
    """A client's documents, instructions, chats and reviews, from `Assistant.new_matter`.

    Its folders are synced before each new chat, review, question and search. `only` names the
    documents or subfolders to use, in place of all.
    """

    def __init__(self, assistant: Assistant, matter_id: str) -> None:
        self._id, self._assistant = matter_id, assistant

    @property
    def name(self) -> str:
        return self._matters.matter(self._id).name

    @property
    def documents(self) -> list[str]:
        """The names of those that could be read."""
        return list(self.to_json()["documents"])

    def to_json(self) -> dict[str, Any]:
        """As `earmark matters show --json` gives it."""
        return self._matters.to_json(self._id)

    def sync(self) -> dict[str, Any]:
        """As `earmark matters sync --json` gives it."""
        synced = self._sync()
        return self.to_json() | vars(synced)

    def add(self, documents: PathLike | Iterable[PathLike], *, password: str | None = None) -> None:
        """Add files, or folders to watch. `password` is tried on those of them that are locked."""
        paths = _paths(documents)
        for notice in self._matters.add(self._id, paths):
            _warn(notice)
        self._sync()
        if password is not None:
            self._sync(dict.fromkeys(self._matters.locked(self._id, paths), password))

    def remove(self, name: PathLike) -> None:
        """Take out a folder or a file that was added."""
        controller = self._assistant._controller(temporary=False)
        with deleting(controller.store, controller.pipeline, os.fspath(name)):
            self._matters.remove(self._id, os.fspath(name))

    def rename(self, name: str) -> None:
        self._matters.rename(self._id, name)

    def set_instructions(self, instructions: str) -> None:
        self._matters.instruct(self._id, instructions)

    def new_chat(self, only: Sequence[str] = ()) -> Chat:
        ids = [attachment.id for attachment in self._chosen(only)]
        return Chat(self._assistant, self._matters.new_chat(self._id, ids if only else None), False)

    def new_review(
        self,
        questions: PathLike | Iterable[Question],
        only: Sequence[str] = (),
        *,
        each: bool = False,
    ) -> Review:
        assistant = self._assistant
        columns, ids = assistant._columns(questions), [a.id for a in self._chosen(only)]
        made = assistant._reviews().create(columns, Batch(), each=each, matter=self._id, files=ids)
        return Review(assistant, made)

    def move_chat(self, chat: Chat) -> None:
        """The chat keeps its own documents, and gains the matter's. It cannot be moved again."""
        if chat._temporary:
            raise EarmarkError("A temporary chat cannot be kept in a matter.")
        self._matters.move(chat.id, self._id)

    def search(self, question: str, only: Sequence[str] = ()) -> list[Source]:
        """The passages that bear on a question, best first. It needs no chat model."""
        if not question.strip():
            raise EarmarkError("The question is empty.")
        documents = self._matters.store.document_sets.references(self._chosen(only))
        return self._assistant._controller(temporary=False).pipeline.search(documents, question)

    def find(self, words: str) -> list[Source]:
        """The first 100 places that have all the words, as the matter's page finds them."""
        controller = self._assistant._controller(temporary=False)
        documents = controller.store.document_sets.references(self._chosen(()))
        return TextSearch(controller.pipeline.searcher, documents).find(words)

    def export(self, out: PathLike, *, passphrase: str | None = None) -> None:
        transfer.export_matter(self._matters.store, self._id, path_from(out), passphrase)

    def delete(self) -> None:
        """For good, with its chats and reviews."""
        self._matters.delete(self._id)
        self._sweep()

    @property
    def _matters(self) -> Matters:
        return self._assistant._matters()

    def _sync(self, again: Mapping[Path, str] = {}) -> Synced:
        synced = sync(self._matters.store, self._id, again=again)
        self._sweep()
        return synced

    def _sweep(self) -> None:
        self._assistant._controller(temporary=False).erase()

    def _chosen(self, only: Sequence[str]) -> list[Attachment]:
        self._sync()
        return self._matters.chosen(self._id, [only] if isinstance(only, str) else only)


def _paths(documents: PathLike | Iterable[PathLike]) -> list[Path]:
    paths = [documents] if isinstance(documents, str | os.PathLike) else documents
    return [path_from(path) for path in paths]


def _reply_of(events: Iterable[object]) -> Reply:
    *_, reply = events
    assert isinstance(reply, Reply)
    return reply
