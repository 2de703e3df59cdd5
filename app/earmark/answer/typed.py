"""The generate stage for an answer of a given type, such as a date or a yes or no.

The model first gives the value, under a grammar. It is then asked for its evidence, under a grammar
that lets it only copy from the passages. Nothing is sampled at random, and there is no thinking.
"""

import contextlib
import functools
import json
import math
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from earmark.answer import dating, finding, generate, values
from earmark.answer.answer_type import AnswerType
from earmark.answer.check import Sentences
from earmark.answer.events import Delta, SavedBlocks
from earmark.answer.opinion import Opinion, log_odds
from earmark.answer.prompt import Plan, Prompt, Prompter
from earmark.answer.reply import Calculation, Source
from earmark.answer.request import Request
from earmark.answer.retrieve import as_sources
from earmark.engine.messages import (
    Finished,
    Generated,
    Generation,
    Prefill,
    Sampling,
    Stop,
    Weighed,
)
from earmark.errors import Cancelled, EarmarkError
from earmark.progress import Notice, Progress
from earmark.search.words import stems

T = TypeVar("T")
Steps = Generator[Progress | Notice | SavedBlocks | Delta, None, T]

MARKER = "NOT FOUND"
_IF_SILENT = f"If the documents do not answer this, reply {MARKER}."
_MOST_VALUE_TOKENS = 80
_QUOTED_OF_PASSAGES, _QUOTED_OF_DOCUMENTS = 10, 20
"""How many tokens it takes to tell one sentence from all the others."""
_LEAST_QUOTED = 20
"""In characters."""
_QUOTE = '\n\nThe sentence that shows this is: "'
_QUOTE_FIRST = 'The sentence that gives it is: "'
_ONLY_THE_DATE = "Give only the date."
_DATE_OR_LENGTH = (
    "Do the passages answer this with a calendar date, or only with a length of time? "
    "Answer Date, Length or Neither."
)
_LENGTH_AND_START = "Give the length of time, and the date from which it runs."
_IS_IT_ANSWERED = "Do the passages answer exactly this question? Answer Yes or No."
_CLEARLY_A_LENGTH = 20
"""How many times likelier than "Date" the word "Length" must be. Most terms have both."""
_USUAL_SILENCE, _SURELY_SILENT = 0.5, 0.25
_PROBABLY_NO = 10
"""How many times likelier than the marker "No" must be. A model says no to silence as well."""
_UNSURE_WITHIN = math.log(4)
"""Odds of less than four to one make an answer unsure."""
_MOST_TRUSTED = 1.5
"""The most log-odds that a rare marker counts for. It is as rare where the model invents."""


@dataclass(frozen=True)
class Answer:
    value: str | int | float | None = None
    unit: str | None = None
    calculation: Calculation | None = None
    evidence: Source | None = None
    seen: Sequence[Source] = ()
    verdict: finding.Verdict = field(default_factory=finding.Verdict)


def instructed(request: Request) -> Request:
    assert request.answer_type
    if not request.readable:
        raise EarmarkError("An answer of a given type needs a document to take it from.")
    how = values.instruction_for(request.answer_type)
    request = replace(request, settings=replace(request.settings, thinking=False))
    return _with_instruction(request, f"{how} {_IF_SILENT}")


def _with_instruction(request: Request, instruction: str) -> Request:
    *earlier, question = request.messages
    return replace(request, messages=[*earlier, replace(question, instruction=instruction)])


def _quotation_of(lines: Sequence[str]) -> str:
    """A grammar for enough of a line to tell it from the others, or for all of a short one."""
    long = values.copied_from("\n".join(lines)) + f" & /[^\\n]{{{_LEAST_QUOTED},}}/"
    short = dict.fromkeys(line for line in lines if 0 < len(line) < _LEAST_QUOTED)
    options = [json.dumps(line, ensure_ascii=False) for line in short]
    options += [f"({long})"] * any(len(line) >= _LEAST_QUOTED for line in lines)
    return f"start: QUOTED\nQUOTED: {' | '.join(options)}"


@dataclass
class Asking:
    prompter: Prompter
    plan: Plan
    prompt: Prompt
    request: Request
    stop: Stop
    written: generate.Written
    opinion: Opinion

    @functools.cached_property
    def seen(self) -> Sequence[Source]:
        """What can be quoted: the passages, or else every page that stands in the prompt."""
        whole = self.plan.names("whole", "partly")
        return self.prompt.passages or [
            Source(document.name, page.number, None, page.text, 0)
            for document in self.request.documents
            if document.name in whole
            for page in document.load().pages
        ]

    @functools.cached_property
    def sentences(self) -> list[Source]:
        cutter = Sentences(self.request.documents)
        return as_sources(each for passage in self.seen for each in cutter.of(passage))

    def answer(self, wanted: AnswerType) -> Steps[Answer]:
        has_history = any(message.role == "assistant" for message in self.request.messages)
        if not self.seen and not has_history:  # it could only guess
            value, unsure = None, False
        elif wanted.kind == "yes/no":
            value, unsure = yield from self._yes_or_no()
        elif wanted.kind == "date":
            value, unsure = yield from self._date(wanted)
            if value and (yield from self._is_off_the_subject()):
                yield Notice(finding.withheld(value.text), "withheld")
                value, unsure = None, True
        else:
            value, unsure = yield from self._value(wanted, values.grammar_for(wanted))
        if value is None:
            yield self._say(finding.not_found_in(self.plan), MARKER)
            return Answer(verdict=finding.Verdict(found=False, unsure=unsure))
        words = stems(value.text) if wanted.kind == "text" else set()
        holding = [each for each in self.sentences if words and words <= stems(each.text)]
        if wanted.kind == "date":
            holding = [each for each in self.sentences if dating.gives(each.text, value)]
        evidence = yield from self._quoted(self._encode(value.text) + self._encode(_QUOTE), holding)
        yield self._say(value.text, value.text)
        if words and evidence:
            unsure |= words.isdisjoint(stems(evidence.text))
        verdict = finding.Verdict(unsure=unsure)
        return Answer(value.value, value.unit, value.calculation, evidence, self.seen, verdict)

    def _yes_or_no(self) -> Steps[tuple[values.Value | None, bool]]:
        fork = finding.Fork(self.prompter)
        marker = fork.tokens(MARKER)
        yes, no = fork.tokens("Yes", "yes"), fork.tokens("No", "no") - marker
        said = yield from self._run(fork.lead, Sampling(max_tokens=0, weigh=(*marker, *yes, *no)))
        silent, for_it, against = (sum(said.chances[t] for t in each) for each in (marker, yes, no))
        scale = (1 - self._silence) / self._silence  # so that it wins where it is just enough
        odds = log_odds(for_it, against + scale * silent) + self.opinion.on_yes()
        unsure = abs(odds) < _UNSURE_WITHIN
        if odds > 0:
            return values.Value("Yes", "yes"), unsure
        if against > scale * silent:
            return values.Value("No", "no"), unsure
        if against > max(for_it, _PROBABLY_NO * silent):
            return values.Value("No", "no"), True
        return None, unsure

    def _date(self, wanted: AnswerType) -> Steps[tuple[values.Value | None, bool]]:
        """Where the model sees only passages, it can give only a date that they hold."""
        texts = [passage.text for passage in self.prompt.passages]
        dates = values.DATE if self.plan.starts else dating.pattern_for(texts)
        if not dates:
            return None, False
        if texts and (yield from self._told(_DATE_OR_LENGTH)._is_a_length()):
            length, start = yield from self._told(_LENGTH_AND_START)._length_and_start(dates)
            if dating.holds_length(texts, length):
                return values.value_of(f"{start} + {length}", wanted), False
        if self.plan.starts:
            return (yield from self._any_date(wanted))
        return (yield from self._told(f"{_ONLY_THE_DATE} {_IF_SILENT}")._one_of(dates, wanted))

    def _any_date(self, wanted: AnswerType) -> Steps[tuple[values.Value | None, bool]]:
        value, unsure = yield from self._value(wanted, values.grammar_for(wanted))
        if value and (meant := dating.meant_by(value, (each.text for each in self.seen))):
            return (yield from self._value(wanted, values.grammar_of(meant)))
        return value, unsure

    def _one_of(self, dates: str, wanted: AnswerType) -> Steps[tuple[values.Value | None, bool]]:
        """A model picks the right sentence more often than the right date, so the sentence wins."""
        picked, unsure = yield from self._value(wanted, values.grammar_of(dates))
        if not picked:
            return None, unsure
        dated = [each for each in self.sentences if dating.has_a_date(each.text)]
        sentence = yield from self._quoted(self._encode(_QUOTE_FIRST), dated)
        own = sentence and dating.pattern_for([sentence.text])
        if not sentence or not own or dating.holds(sentence.text, picked.text):
            return picked, unsure
        value, _ = yield from self._value(wanted, values.grammar_of(own))
        return value, unsure or value != picked

    def _is_a_length(self) -> Steps[bool]:
        date, length, neither = yield from self._chances("Date", "Length", "Neither")
        return length > max(_CLEARLY_A_LENGTH * date, neither / 2)

    def _is_off_the_subject(self) -> Steps[bool]:
        """A model gives some date or figure from any passages, but admits it when it is asked.

        It also denies many right answers, so it is asked only where the reranker doubts too. Both
        doubt terse letters and forms, so neither is heard where the passages are most of the text.
        """
        passages = self.prompt.passages
        names, given = {p.document for p in passages}, sum(len(p.text) for p in passages)
        is_excerpt = 2 * given < sum(d.characters for d in self.request.readable if d.name in names)
        if not (is_excerpt and self.opinion.is_doubtful and finding.judges_itself(self.prompter)):
            return False
        yes, no = yield from self._told(_IS_IT_ANSWERED)._chances("Yes", "No")
        return no > yes

    def _chances(self, *words: str) -> Steps[list[float]]:
        """That the answer begins with each of the words."""
        fork = finding.Fork(self.prompter)
        tokens = tuple(token for word in words for token in fork.tokens(word))
        said = yield from self._run(fork.lead, Sampling(max_tokens=0, weigh=tokens))
        return [said.chances[token] for token in tokens]

    def _length_and_start(self, dates: str) -> Steps[tuple[str, str]]:
        def completed(lead: str, pattern: str) -> Steps[str]:
            sampling = Sampling(max_tokens=_MOST_VALUE_TOKENS, grammar=values.grammar_of(pattern))
            return (yield from self._run(self._encode(lead), sampling)).text.strip()

        length = yield from completed("Length:", values.PERIOD)
        return length, (yield from completed(f"Length: {length}\nFrom:", dates))

    def _told(self, instruction: str) -> "Asking":
        """The same question and passages, with another instruction."""
        request = _with_instruction(self.request, instruction)
        return replace(self, prompt=self.prompter.render(self.plan, request, self.prompt.passages))

    def _value(self, wanted: AnswerType, grammar: str) -> Steps[tuple[values.Value | None, bool]]:
        fork = finding.Fork(self.prompter)
        # A choice may itself begin as the marker does, and must then stay possible.
        chosen = fork.tokens(*values.forms_of(wanted.choices))
        weigh = tuple(fork.tokens(MARKER, MARKER.capitalize()) - chosen)
        sampling = Sampling(max_tokens=_MOST_VALUE_TOKENS, grammar=grammar, weigh=weigh)
        is_text = wanted.kind == "text"
        # A model that is asked for digits leans to the marker, even where the figure is plain.
        even = max(self._silence, _SURELY_SILENT * (wanted.kind in ("number", "date")))
        given_up = max(even, _SURELY_SILENT * is_text)
        said = yield from self._run(fork.lead, sampling, given_up)
        if (chance := sum(said.chances.values())) > given_up:
            return None, False
        odds = own = min(_MOST_TRUSTED, log_odds(even, chance))
        if is_text:
            said.text = values.without_label(said.text, self.opinion.question)
            stated = yield from self.opinion.on_text(said.text, self.prompt.passages)
            if stated is not None:
                odds += stated
            elif odds >= 0 and (yield from self._is_off_the_subject()):
                odds = -math.inf
        if odds < 0:
            if own >= 0:
                yield Notice(finding.withheld(said.text.strip()), "withheld")
            return None, own >= 0
        if said.is_cut_off:
            yield Notice("The answer reached its length limit.")
        if not (value := values.value_of(said.text, wanted)):
            yield Notice(f"The model wrote “{said.text.strip()}”, which is no {wanted.kind}.")
        return value, min(odds, own) < _UNSURE_WITHIN

    @property
    def _silence(self) -> float:
        """The chance of the marker above which this model has found nothing."""
        entry = self.prompter.model.entry
        return (entry and entry.not_found_above) or _USUAL_SILENCE

    def _say(self, text: str, remembered: str) -> Delta:
        """Make the reply `text`, which code has worded. Later prompts show `remembered`."""
        written = self.written
        written.text, written.tokens, written.finish = text, self._encode(remembered), "stop"
        written.first_token_at = time.perf_counter()
        return Delta(text, "", tuple(written.tokens))

    def _quoted(self, lead: Sequence[int], among: Sequence[Source]) -> Steps[Source | None]:
        """The model begins a quotation, and code finds the sentence that it is from.

        It must be one of `among`, if there are any.
        """
        sentences = among or self.sentences
        lines = [" ".join(sentence.text.split()) for sentence in sentences]
        most = _QUOTED_OF_PASSAGES if self.prompt.passages else _QUOTED_OF_DOCUMENTS
        fits = len(self.prompt.tokens) + len(lead) + most < self.prompter.context
        if len(lines) < 2 or not fits:
            return sentences[0] if len(lines) == 1 else None
        sampling = Sampling(max_tokens=most, grammar=_quotation_of(lines))
        said = (yield from self._run(lead, sampling)).text.strip()
        quoted = [s for s, line in zip(sentences, lines, strict=True) if said == line]
        quoted += (s for s, line in zip(sentences, lines, strict=True) if said in line)
        return next(iter(quoted), None)

    def _run(
        self, lead: Sequence[int], sampling: Sampling, given_up: float = math.inf
    ) -> Steps[generate.Said]:
        """`lead` is put in the model's mouth. It stops if the weighed tokens pass `given_up`."""
        prompt, said = self.prompt, generate.Said()
        tokens, save = [*prompt.tokens, *lead], self.request.save_blocks
        job = Generation(tokens, prompt.shared, sampling, save, self.prompter.turn_glue)

        def has_ended() -> bool:
            return sum(said.chances.values()) > given_up

        engine, is_first = self.prompter.model.engine, not self.written.counts.prompt
        with contextlib.closing(engine.run(job, lambda: has_ended() or self.stop())) as events:
            for event in events:
                if isinstance(event, Weighed):
                    said.chances = event.chances
                elif isinstance(event, Generated):
                    said.text += event.text
                elif isinstance(event, Finished):
                    said.is_cut_off = event.reason == "length"
                elif isinstance(event, Prefill):
                    if not is_first:
                        continue
                    self.written.prefill = event
                yield from generate.translated(event, self.plan)
        if self.stop():
            raise Cancelled
        return said

    def _encode(self, text: str) -> list[int]:
        return self.prompter.model.engine.encode([text])
