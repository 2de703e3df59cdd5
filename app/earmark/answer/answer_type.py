"""The types of answer that can be asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.errors import EarmarkError

KINDS = ("text", "yes/no", "date", "number", "choice")
_MOST_CHOICES, _LONGEST_CHOICE = 50, 200


@dataclass(frozen=True)
class AnswerType:
    kind: str
    choices: tuple[str, ...] = ()


def answer_type(kind: str | None, choices: Sequence[str] = ()) -> AnswerType | None:
    """Checks what a user gave. Choices with no kind mean the kind "choice"."""
    if isinstance(choices, str):
        raise EarmarkError("Give the choices as a list, not as one text.")
    if kind is None and not choices:
        return None
    kind = "choice" if kind is None else kind.strip().lower()
    unique = tuple(dict.fromkeys(" ".join(choice.split()) for choice in choices))
    if kind not in KINDS:
        raise EarmarkError(f"An answer's type must be one of {', '.join(KINDS)}.")
    if kind != "choice" and unique:
        raise EarmarkError(f"Choices go with the type choice, not with {kind}.")
    if kind == "choice" and not 2 <= len(unique) <= _MOST_CHOICES:
        raise EarmarkError(f"The type choice needs 2 to {_MOST_CHOICES} different choices.")
    if not all(0 < len(choice) <= _LONGEST_CHOICE for choice in unique):
        raise EarmarkError(f"Each choice must have 1 to {_LONGEST_CHOICE} characters.")
    return AnswerType(kind, unique)
