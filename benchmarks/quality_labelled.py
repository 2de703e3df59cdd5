"""Scores replies to questions that have a type, gold answers and marked evidence."""

import re
from collections.abc import Sequence

from quality_runs import Record
from quality_scores import contains, token_f1
from quality_sets import Question

from earmark.citations.figures import figures

RIGHT = "right answers"
CLAUSE_GIVEN = "the marked clause is among the passages"
INVENTED = "an invented answer, where the document is silent"
DENIED = "a wrong no or not found, where the answer is there"
CITED = "a right answer's source overlaps the evidence"
_ENOUGH_OF_A_SPAN = 0.6
_MOST_WORDS_MATCHED = 5
"""A longer gold answer is scored by its token F1."""


def measure(question: Question, record: Record, *, silence_is_no: bool) -> dict[str, float]:
    """With `silence_is_no`, "not found" is right too where the gold answer is no."""
    gold, found = question.answers, record["status"] == "answered"
    said = record["text"] if record["value"] is None else str(record["value"])
    if question.type == "yes/no":
        said = "".join(re.findall(r"\w+", said.lower())[:1])
    may_decline = not gold or (silence_is_no and gold == ("no",))
    right = _is_right(question, said, record["value"]) if found else may_decline
    measured = {RIGHT: right, f"right, of the type {question.type}": right}
    if not gold:
        measured[INVENTED] = found
    elif gold != ("no",):
        measured[DENIED] = not found or (question.type == "yes/no" and said == "no")
    if found and question.type == "number":
        measured["numbers that code worked out"] = record["calculation"] is not None
    if record.get("job"):
        measured[f"right, by the job {record['job']}"] = right
    if question.evidence:
        given = " ".join(passage["text"] for passage in record["passages"])
        measured[CLAUSE_GIVEN] = holds_a_span(given, question.evidence)
        if right and found:
            sources = (source["text"] for source in record["sources"])
            measured[CITED] = any(_overlaps(text, question.evidence) for text in sources)
    if right and found:
        measured["right answers with a mark"] = bool(record["unsupported"])
    measured[f"right, of the {'unsure' if record['unsure'] else 'other'} replies"] = right
    return {name: float(value) for name, value in measured.items()}


def _is_right(question: Question, said: str, value: object) -> bool:
    """A number must be right to the cent, in the table's own scale or in full."""
    gold = question.answers
    if question.type == "number" and gold:
        wanted = [float(gold[0]), *(v for text in gold[1:] for v in _values_in(text))]
        given = [float(value)] if isinstance(value, int | float) else _values_in(said)
        return any(abs(one - other) < 0.0051 for one in given for other in wanted)
    long = [answer for answer in gold if len(answer.split()) > _MOST_WORDS_MATCHED]
    return contains(said, gold) or bool(long and token_f1(said, long) >= 0.5)


def _values_in(text: str) -> list[float]:
    return [float(v) for figure in figures(text) for v in figure.values if not isinstance(v, str)]


def holds_a_span(text: str, spans: Sequence[str]) -> bool:
    return any(_share_in(text, span) >= _ENOUGH_OF_A_SPAN for span in spans)


def _overlaps(source: str, spans: Sequence[str]) -> bool:
    """Stock phrases are common to many clauses, so a few shared words are not enough."""
    return any(max(_share_in(source, span), _share_in(span, source)) >= 0.5 for span in spans)


def _share_in(text: str, span: str) -> float:
    """The share of the span's runs of four words that the text holds."""
    held, words = f" {' '.join(_words(text))} ", _words(span)
    runs = [" ".join(words[place : place + 4]) for place in range(max(1, len(words) - 3))]
    return sum(f" {run} " in held for run in runs) / len(runs)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
