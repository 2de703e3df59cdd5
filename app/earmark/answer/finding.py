"""Whether the documents held an answer. The model's probabilities decide, and no prose is read.

A model seldom begins a free reply with a set phrase when it declines. So once the reply is written,
it is asked about it, and that exchange is cut from its cache again.
"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from earmark.answer.prompt import Plan, Prompt, Prompter
from earmark.engine.messages import (
    Generation,
    Piece,
    Sampling,
    Stop,
    TemplateText,
    Weighed,
    common_prefix,
)

UNSURE = "The model is unsure of this answer. Read the passages."
_LEAD = "Answer:"
_DID_IT_DECLINE = "Does your reply say that the documents do not give the answer? Answer Yes or No."
_DECLINED_ABOVE, _UNSURE_ABOVE = 0.4, 0.13
_MOST_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    found: bool = True
    unsure: bool = False


@dataclass(frozen=True)
class Fork:
    """The start of an answer, as far as it is the same whatever the model goes on to say."""

    prompter: Prompter
    words: str = _LEAD

    @functools.cached_property
    def lead(self) -> list[int]:
        one, other = self._encode("Yes"), self._encode("No")
        return one[: common_prefix(one, other)]

    def tokens(self, *words: str) -> set[int]:
        """The token with which each of the words would follow the lead."""
        lead = self.lead
        encoded = (self._encode(word) for word in words)
        return {each[len(lead)] for each in encoded if each[: len(lead)] == lead}

    def _encode(self, word: str) -> list[int]:
        return self.prompter.model.engine.encode([f"{self.words} {word}"])


def judges_itself(prompter: Prompter) -> bool:
    entry = prompter.model.entry
    return bool(entry and entry.judges_itself)


def judge(prompter: Prompter, prompt: Prompt, reply: Sequence[int], stop: Stop) -> Verdict:
    """A reply counts as found where the model cannot be asked, or cannot be trusted to tell."""
    model, fork = prompter.model, Fork(prompter)
    if not judges_itself(prompter):
        return Verdict()
    *_, between, opening = model.template.glue(["user", "assistant", "user"], thinking=False)
    asking: list[Piece] = [TemplateText(between), _DID_IT_DECLINE, TemplateText(opening)]
    tokens = [*prompt.tokens, *reply, *model.engine.encode(asking), *fork.lead]
    if len(tokens) + 1 >= prompter.context:
        return Verdict()
    (yes,), (no,) = fork.tokens("Yes"), fork.tokens("No")
    job = Generation(tokens, sampling=Sampling(max_tokens=0, weigh=(yes, no)), aside=True)
    declined = 0.0
    with contextlib.closing(model.engine.run(job, stop)) as events:
        for event in events:
            if isinstance(event, Weighed):
                declined = event.chances[yes] / (sum(event.chances.values()) or 1)
    return Verdict(declined <= _DECLINED_ABOVE, _UNSURE_ABOVE < declined <= _DECLINED_ABOVE)


def not_found_in(plan: Plan) -> str:
    """Says where the model looked."""
    whole, searched = sorted(plan.names("whole", "partly")), sorted(plan.names("passages"))
    places = [_listed(whole)] if whole else []
    if searched:
        places.append(f"the passages of {_listed(searched)} that match best")
    return f"Not found in {', or in '.join(places)}." if places else "Not found."


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"the {len(names):,} documents"
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def withheld(answer: str) -> str:
    return f"The model would answer “{answer}”, but the passages do not seem to say so."
