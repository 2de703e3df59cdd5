"""The question that stands in a chat when a job is started by a command or a button."""

from earmark.answer.request import Job
from earmark.errors import EarmarkError


def summary(focus: str | None = None) -> tuple[str, Job]:
    focus = " ".join((focus or "").split())
    question = f"Summarise this, with a focus on {focus}" if focus else "Summarise this."
    return question, Job("summarise", focus)


def extraction(what: str) -> tuple[str, Job]:
    if not (what := " ".join(what.split())):
        raise EarmarkError("Say what is to be listed, such as deadlines.")
    return f"List all: {what}", Job("extract")
