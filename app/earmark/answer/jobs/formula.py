"""Answers by a formula over figures or dates of the text. The model picks them; code computes."""

import datetime
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from earmark.answer import dating, values
from earmark.answer.check import Sentences
from earmark.answer.jobs.choice import calculated_before
from earmark.answer.jobs.wording import literal, shown
from earmark.answer.jobs.work import Instruction, Steps, Work
from earmark.answer.prompt import with_passages
from earmark.answer.reply import Calculation, Source
from earmark.answer.retrieve import NOTHING_GIVEN, as_sources
from earmark.progress import Progress
from earmark.search.words import stems
from earmark.tables import arithmetic

_MOST_TOKENS = 300
_ISO = r"\d{4}-\d\d-\d\d"
_ONE_FIGURE = re.compile(r"[\d.]+ / (?:1|100|100 \* 100)")
"""A ratio or a percentage that the text states, dressed up as a sum."""
_GRAMMAR = """start: REPLY
REPLY: " "? ("none" | /[^\\n]{{6,450}}/ "\\nFormula: " FORMULA "\\nUnit: " UNIT)
FORMULA: TERM (SIGN TERM){{0,9}} | DAY " - " DAY | DAY (" + " | " - ") OPERAND " " PERIOD
TERM: SIMPLE | "(" INNER (SIGN INNER){{0,9}} ")"
INNER: SIMPLE | "(" SIMPLE (SIGN SIMPLE){{0,9}} ")"
SIMPLE: "-"? OPERAND
SIGN: / [-+*\\/] /
PERIOD: /(day|week|month|year)s?/
UNIT: /[^\\n\\d]{{1,20}}/
OPERAND: {operands}
DAY: {days}"""
_SALES = "Sales | 2022: $1,250 | 2021: $1,000 | 2020: $900"
_OTHER = "Other income | 2022: (30) | 2021: 20 | 2020: 5"
_MARGIN = "Margin | 2022: 12.5% | 2021: 14.0% | 2020: 13.1%"
_LOAN = "The loan was made on 3 May 2021, and is due 90 days later."
_FIGURES = "\n".join(
    ['<passage source="report">', "($ thousands)", _SALES, _OTHER, _MARGIN, _LOAN, "</passage>\n\n"]
)
_EXAMPLES = (
    (
        "What is the percentage change in sales from 2021 to 2022?",
        _SALES,
        "(1250 - 1000) / 1000 * 100",
        "%",
    ),
    (
        "What was the change in other income between 2021 and 2022?",
        _OTHER,
        "-30 - 20",
        "thousand dollars",
    ),
    ("What are the average sales?", _SALES, "(1250 + 1000 + 900) / 3", "thousand dollars"),
    (
        "What are the average sales from 2022 to 2021?",
        _SALES,
        "(1250 + 1000) / 2",
        "thousand dollars",
    ),
    ("What is the change in the margin from 2020 to 2021?", _MARGIN, "14.0 - 13.1", "%"),
    (
        "What is the ratio of other income to sales in 2020?",
        f"{_OTHER}; {_SALES}",
        "5 / 900",
        "none",
    ),
    ("What was the margin in 2021?", _MARGIN, "14.0", "%"),
    ("When is the loan due?", _LOAN, "2021-05-03 + 90 days", "none"),
)
_WRITING = Instruction(
    "Copy from the passages the rows or sentences that the question needs, and write the formula "
    "for its answer. Do not work it out. A figure in brackets is negative. A change is the later "
    "figure minus the earlier. If the passages lack the figures, write none.",
    tuple(
        (f"{passage}Question: {question}", f"Evidence: {rows}\nFormula: {formula}\nUnit: {unit}")
        for passage, (question, rows, formula, unit) in zip(
            itertools.chain([_FIGURES], itertools.repeat("")), _EXAMPLES, strict=False
        )
    ),
    lead="Evidence:",
)


def answer(work: Work, passages: Sequence[Source], *, whole: bool) -> Steps[None]:
    """It writes no reply where the model finds no figures, or only one."""
    wanted = work.request.answer_type
    if not passages or (wanted and wanted.kind != "number"):
        return
    question = " ".join(filter(None, (calculated_before(work.request), work.request.question)))
    texts = [question, *(passage.text for passage in passages)]
    days = [f'"{y}-{m:02}-{d:02}"' for y, m, d in dating.days_in(texts) if d] or ['"none"']
    grammar = _GRAMMAR.format(operands=arithmetic.operand_rule(texts), days=" | ".join(days))
    yield Progress("Picking the figures")
    said = work.write(_WRITING, with_passages(question, passages), grammar, _MOST_TOKENS).text
    if not (found := re.fullmatch(r"(.*)\nFormula: (.* .*)\nUnit: (.*)", said)):
        return
    picked, formula, unit = found[1], found[2].replace(",", ""), found[3].strip()
    if _ONE_FIGURE.fullmatch(formula):
        return
    if (result := _result(formula)) is None or (wanted and isinstance(result, str)):
        return
    unit = "" if unit == "none" or isinstance(result, str) else unit
    if unit == "%" and "/" in formula and "100" not in formula.split():  # it is a plain ratio
        unit = ""
    unit = "days" if re.fullmatch(f"{_ISO} - {_ISO}", formula) else unit
    _cover(work, passages, whole=whole)
    yield from work.begin("calculate")
    work.passages, work.calculation = list(passages), Calculation(formula, result)
    if wanted:
        work.value, work.unit = result, unit or None
    text = f"{shown(result)}{' ' * (unit not in ('', '%'))}{literal(unit)}"
    yield work.say(text, _sources(work, picked, formula, passages))


def _result(formula: str) -> str | int | float | None:
    try:
        if found := re.fullmatch(f"({_ISO}) - ({_ISO})", formula):
            later, earlier = map(datetime.date.fromisoformat, found.groups())
            return (later - earlier).days
        if found := re.fullmatch(rf"({_ISO}) ([-+]) (\d+) (\w+?)s?", formula):
            day = datetime.date.fromisoformat(found[1])
            return values.later(day, int(found[2] + found[3]), found[4]).isoformat()
    except (ValueError, OverflowError):
        return None
    number = arithmetic.evaluate(formula)
    return None if number is None else arithmetic.rounded(number)


def _sources(work: Work, picked: str, formula: str, passages: Sequence[Source]) -> Iterator[Source]:
    """For each figure that was picked, the sentence or row that holds it and fits the question."""
    cutter, called = Sentences(work.request.documents), stems(f"{picked} {work.request.question}")
    sentences = as_sources(each for passage in passages for each in cutter.of(passage))
    figures = re.findall(rf"{_ISO}|[\d.]+", formula)
    for figure in [each for each in figures if each in _held(picked)] or figures:
        if holders := [sentence for sentence in sentences if figure in _held(sentence.text)]:
            yield max(holders, key=lambda sentence: len(called & stems(sentence.text)))


def _held(text: str) -> set[str]:
    days = {f"{year}-{month:02}-{day:02}" for year, month, day in dating.days_in([text])}
    return arithmetic.operands_in(text) | days


def _cover(work: Work, passages: Sequence[Source], *, whole: bool) -> None:
    given = {passage.document for passage in passages}
    for document in work.request.readable:
        covered = work.coverage[document.name]
        if not whole:
            note = "It was searched for the figures." if document.name in given else NOTHING_GIVEN
            covered = replace(covered, read="passages", note=note)
        elif document.unread:
            covered = replace(covered, read="partly", note=document.unread_note)
        else:
            covered = replace(covered, read="whole")
        work.coverage[document.name] = covered
