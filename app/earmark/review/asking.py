"""Asks the model for one cell, and chooses whether it reads the file whole or by passages."""

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import replace

from earmark.answer.events import Event, Planned, SavedBlocks
from earmark.answer.pipeline import Pipeline
from earmark.answer.prompt import PromptTooLong
from earmark.answer.reply import DocumentCoverage, Reply
from earmark.answer.request import PLAIN, Message, Request
from earmark.engine.messages import Stop
from earmark.errors import Cancelled, ticker
from earmark.progress import Notice, Progress
from earmark.review.rows import SEARCHED, CellReply, Row
from earmark.review.values import currency_in
from earmark.settings import Settings
from earmark.storage.attach import change_notices
from earmark.storage.document_sets import Attachment
from earmark.storage.erase import sweeping_if_deleted
from earmark.storage.reread import up_to_date
from earmark.storage.store import Store

_PASSAGE_TOKENS = 600
_CHARACTERS_PER_TOKEN = 4
_NEAREST = 3
_REMARKED = ("withheld", "lack of room")
"""The notices that become a cell's note. Its status and its mark of doubt stand for the others."""


def grounding_for(attachments: Sequence[Attachment], columns: int) -> str:
    """How the model should read these files, if it is to answer so many questions about them.

    A whole text is read once and stays in the cache, while each question has its own passages.
    Only an answer from passages gets the search models' second opinion. So a text is read whole
    only if that halves the work, or if it is no longer than one question's passages.
    """
    tokens = sum(attachment.characters for attachment in attachments) / _CHARACTERS_PER_TOKEN
    return "whole" if tokens <= _PASSAGE_TOKENS * max(1, columns / 2) else "passages"


def ask(
    store: Store,
    pipeline: Pipeline,
    document_set: str,
    row: Row,
    settings: Settings,
    stop: Stop,
    *,
    columns: int,
    whole: bool,
) -> Generator[Progress | Notice | CellReply, None, None]:
    """`columns` counts the questions that would share one reading of this file.

    A grounding that the user has set is followed, unless this cell is wanted from the `whole` file.
    """
    sets = store.document_sets
    alone = sets.attachment(row.attachment) if row.attachment else None
    attachments = (alone,) if alone else sets.attachments(document_set)
    with (
        contextlib.suppress(Cancelled),
        sweeping_if_deleted(store, pipeline, document_set, attachments),
    ):
        attachments = yield from up_to_date(sets, attachments, ticker(stop))
        request = Request(
            sets.instructed(document_set, settings.system_prompt),
            sets.references(attachments),
            [Message("user", row.question)],
            settings,
            notices=change_notices(attachments),
            answer_type=row.column.answer_type,
            job=PLAIN,
        )
        is_ours = whole or settings.grounding == "auto"
        grounding = settings.grounding
        if is_ours:
            grounding = "whole" if whole else grounding_for(attachments, columns)
        for attempt in (grounding, "passages"):
            # No other prompt begins with the same passages, so they are not worth saving.
            asked = replace(request, grounding=attempt, save_blocks=attempt != "passages")
            remarks = []
            with contextlib.closing(_answer(pipeline, asked, stop)) as events:
                for event in events:
                    if isinstance(event, PromptTooLong):
                        if is_ours and not whole and attempt != "passages":
                            break  # there is more room without the whole text
                        yield _not_asked(pipeline, event)
                        return
                    if isinstance(event, SavedBlocks):
                        sets.hold_blocks(document_set, event.blocks)
                    elif isinstance(event, Planned) and is_ours and _leaves_out(event, asked):
                        if whole:
                            yield Notice(f"{row.document or 'The text'} is too long to read whole.")
                        break
                    elif isinstance(event, Notice) and event.kind:
                        remarks += [event.text] if event.kind in _REMARKED else []
                    elif isinstance(event, Progress | Notice):
                        yield event
                    elif isinstance(event, Reply):
                        reply = _as_stored(event, we_searched=is_ours and attempt == "passages")
                        yield CellReply(**vars(reply), remarks=remarks)
                        return


def _answer(
    pipeline: Pipeline, request: Request, stop: Stop
) -> Generator[Event | PromptTooLong, None, None]:
    """A question that is too long is the trouble of its own cell, and must not end the review."""
    try:
        yield from pipeline.answer(request, stop)
    except PromptTooLong as refusal:
        yield refusal


def _not_asked(pipeline: Pipeline, refusal: PromptTooLong) -> CellReply:
    """It is stored as a reply from no document, so that the cell can be asked again."""
    model = running.name if (running := pipeline.host.running) else ""
    return CellReply("", 0, "", "stop", model, "", status="not found", remarks=[str(refusal)])


def _leaves_out(planned: Planned, request: Request) -> bool:
    given = {each.name for each in planned.coverage.documents if each.read != "none"}
    return any(document.name not in given for document in request.readable)


def _as_stored(reply: Reply, *, we_searched: bool) -> Reply:
    """A cell shows its passages only where it has no source, and a review has thousands."""

    def reworded(document: DocumentCoverage) -> DocumentCoverage:
        if not we_searched or document.read != "passages":
            return document
        _, _, rest = (document.note or "").partition(". ")  # it says that the user chose this
        return replace(document, note=f"{SEARCHED} {rest}".strip())

    coverage = replace(reply.coverage, documents=list(map(reworded, reply.coverage.documents)))
    passages = [] if reply.sources else reply.passages[:_NEAREST]
    reply = replace(reply, coverage=coverage, passages=passages)
    if isinstance(reply.value, int | float) and not reply.unit:  # it would join no currency's total
        texts = (source.text for source in reply.sources)
        return replace(reply, unit=currency_in(texts, reply.value))
    return reply
