"""Runs the job that a request names, or the one that the model chooses for it."""

from earmark.answer.jobs import calculation, choice, comparison, extraction, summary
from earmark.answer.jobs.work import Steps, Work
from earmark.answer.prompt import PromptTooLong
from earmark.answer.request import Request
from earmark.answer.retrieve import Retriever
from earmark.errors import EarmarkError
from earmark.progress import Notice


def check(request: Request) -> None:
    """Refuse what no job could do, before a model is loaded."""
    name = request.job.name
    if name not in ("auto", "answer") and not request.readable:
        raise EarmarkError(f"There is no document to {name}. Add one first.")
    if name == "compare" and len(request.readable) < 2:
        raise EarmarkError("Comparing needs two documents. Add the other version.")
    if name in ("summarise", "extract", "compare") and request.answer_type:
        raise EarmarkError(f"An answer of a given type does not go with the job {name}.")


def run(work: Work, retriever: Retriever) -> Steps[bool]:
    """False if the question is to be answered plainly after all."""
    name = work.request.job.name
    if name == "auto":
        try:
            name = choice.choose(work)
        except PromptTooLong:
            name = "answer"
            yield Notice("The context is too small to choose a job, so this is a plain answer.")
    if name == "summarise":
        yield from summary.summarise(work)
    elif name == "extract":
        yield from extraction.extract(work)
    elif name == "compare":
        yield from comparison.list_changes(work)
    elif name == "calculate":
        yield from calculation.calculate(work, retriever)
    yield from work.take_notices()
    work.written.finish = "stop"
    return work.job is not None
