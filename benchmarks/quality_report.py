"""Scores stored replies. Sources and marks are worked out again, by the code as it is now."""

import functools
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import quality_labelled
import quality_marking
from quality_runs import Log, Record, chat_about, controller_in
from quality_scores import Estimate, contains, mean, share, token_f1
from quality_sets import Group, Question

from earmark.answer.check import Checked, Checker
from earmark.answer.reply import Reply, Source
from earmark.chat.controller import Controller
from earmark.errors import EarmarkError
from earmark.library import search_models
from earmark.paths import Paths
from earmark.search.minilm import Embedder
from earmark.settings import Settings

CONTAINS, F1, COSINE = "contains the answer", "token F1", "cosine"
_EXCERPTS, _FIRST_SOURCE = "passages hold it", "first source holds it, of right replies"
SECONDS, _COMPUTED = "seconds for a reply", "tokens computed before the first word"
_MARKING_CASES = 300
_MARKED = "right replies with a mark"


@dataclass
class Result:
    """Each measure's value for each question that it applies to."""

    model: str
    grounding: str
    measures: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))

    def estimate(self, measure: str) -> Estimate | None:
        values = list(self.measures[measure].values())
        return (
            mean(values)
            if measure in (F1, COSINE, SECONDS, _COMPUTED)
            else share(list(map(bool, values)))
        )


@dataclass(frozen=True)
class Scores:
    results: list[Result] = field(default_factory=list)
    marking: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))


class _Rechecker:
    def __init__(self, controller: Controller, group: Group) -> None:
        store = controller.store
        attachments = store.chat(chat_about(controller, group, "whole")).attachments
        self._documents = store.document_sets.references(attachments)
        self._checker = Checker(controller.pipeline.searcher)
        documents = [document.load() for document in self._documents if not document.failure]
        self.names = {document.name for document in self._documents}
        self.text = "\n".join(document.text for document in documents)

    def check(
        self, question: str, reply: str, given: set[str], quoted: Sequence[Source]
    ) -> Checked:
        steps = self._checker.check(self._documents, given, question, reply, quoted, lambda: None)
        try:
            while True:
                next(steps)
        except StopIteration as end:
            checked: Checked = end.value
            return checked


def score(
    home: Path, groups: Sequence[Group], logs: Mapping[tuple[str, str], Log], *, silence_is_no: bool
) -> Scores:
    scores = Scores([Result(*key) for key in logs])
    stored = [log.read() for log in logs.values()]
    with controller_in(home / "scoring", Settings()) as controller:
        for group in groups:
            if not any(q.key in records for q in group.questions for records in stored):
                continue
            rechecker = _Rechecker(controller, group)
            for result, records in zip(scores.results, stored, strict=True):
                for question in (q for q in group.questions if q.key in records):
                    record = records[question.key]
                    if question.type:
                        measured = quality_labelled.measure(
                            question, record, silence_is_no=silence_is_no
                        )
                    else:
                        measured = _measure(question, record, rechecker)
                    measured[SECONDS] = record["seconds"]["total"]
                    measured[_COMPUTED] = record["tokens"]["computed"]
                    for measure, value in measured.items():
                        result.measures[measure][question.key] = value
            for case in quality_marking.cases(rechecker.text, _MARKING_CASES // len(groups) or 1):
                marked = bool(rechecker.check("", case.reply, rechecker.names, ()).unsupported)
                scores.marking[case.kind].append(marked == case.should_mark)
    return scores


def _measure(question: Question, record: Record, rechecker: _Rechecker) -> dict[str, float]:
    text, answers, passages = record["text"], question.answers, Reply.from_json(record).passages
    measured = {
        CONTAINS: contains(text, answers),
        F1: token_f1(text, answers),
        COSINE: max(_cosine(text, answer) for answer in answers),
        "cached": record["cached"],
        "new": record["tokens"]["prompt"] - record["cached"],
    }
    given = {d["name"] for d in record["coverage"]["documents"] if d["read"] != "none"}
    measured[_EXCERPTS] = contains(" ".join(passage.text for passage in passages), answers)
    if measured[CONTAINS]:
        checked = rechecker.check(question.text, text, given, passages)
        measured[_FIRST_SOURCE] = any(contains(s.text, answers) for s in checked.sources[:1])
        measured[_MARKED] = bool(checked.unsupported)
    return measured


@functools.cache
def _embedder() -> Embedder:
    models = Paths.locate().models
    if not (model := search_models.embedder_in(models)):
        raise EarmarkError(f"Scoring needs an embedder: earmark models add {search_models.NAME}")
    return Embedder(model, models, threads=1)


def _cosine(one: str, other: str) -> float:
    a, b = (np.frombuffer(v, np.int8).astype(float) for v in _embedder().embed([one, other]))
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def tables(scores: Scores, timings: Sequence[Record]) -> str:
    results = [result for result in scores.results if result.measures[CONTAINS]]
    answers = [
        [
            *(r.model, r.grounding, str(len(r.measures[CONTAINS])), _percent(r.estimate(CONTAINS))),
            *(_decimal(r.estimate(measure)) for measure in (F1, COSINE)),
            *(f"{statistics.fmean(r.measures[m].values()):,.0f}" for m in ("cached", "new")),
        ]
        for r in results
    ]
    checks = [
        [
            *(r.model, r.grounding),
            "" if r.grounding == "whole" else _percent(r.estimate(_EXCERPTS)),
            *(_percent(r.estimate(measure), counted=True) for measure in (_FIRST_SOURCE, _MARKED)),
        ]
        for r in results
    ]
    leads = [
        [auto.model, f"auto − {other.grounding}", _percent(_lead(auto, other), counted=True)]
        for auto in results
        for other in results
        if auto.grounding == "auto" and other is not auto and other.model == auto.model
    ]
    marking = [
        [kind, _percent(share(right), counted=True)] for kind, right in scores.marking.items()
    ]
    times = [
        [
            *(t["model"], t["grounding"], f"{t['cached']:,}", f"{t['prepare']:.1f}"),
            *(f"{statistics.median(t[part]):.1f}" for part in ("first_token", "with_cache")),
            *(f"{t['without_cache']:.1f}", str(len(t["with_cache"]))),
        ]
        for t in timings
    ]
    run = ["model", "grounding"]
    seconds = ["prepare, s", "first token, s", "answer, s", "answer without the cache, s"]
    parts = (
        _table([*run, "questions", CONTAINS, F1, COSINE, "cached tokens", "new tokens"], answers),
        _table(["model", "on the same questions", f"{CONTAINS}, difference"], leads),
        _table([*run, _EXCERPTS, _FIRST_SOURCE, _MARKED], checks),
        _labelled([result for result in scores.results if result.measures[quality_labelled.RIGHT]]),
        _table(["marking", "share"], marking),
        _table([*run, "cached tokens", *seconds, "questions"], times),
    )
    return "\n\n".join(filter(None, parts))


def _labelled(results: Sequence[Result]) -> str:
    def cell(result: Result, measure: str) -> str:
        estimate = result.estimate(measure)
        if estimate and measure in (SECONDS, _COMPUTED):
            return f"{estimate.value:,.1f}"
        return _percent(estimate, counted=True)

    measures = sorted({name for r in results for name, values in r.measures.items() if values})
    rows = [[measure, *(cell(result, measure) for result in results)] for measure in measures]
    return _table(["measure", *(f"{r.model}, {r.grounding}" for r in results)], rows)


def _lead(one: Result, other: Result) -> Estimate | None:
    ours, theirs = one.measures[CONTAINS], other.measures[CONTAINS]
    return mean([ours[question] - theirs[question] for question in ours if question in theirs])


def _percent(estimate: Estimate | None, *, counted: bool = False) -> str:
    if not estimate:
        return ""
    text = f"{estimate.value:.1%} ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})"
    return f"{text} of {estimate.count}" if counted else text


def _decimal(estimate: Estimate | None) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})" if estimate else ""


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
    return "\n".join(lines) if rows else ""
