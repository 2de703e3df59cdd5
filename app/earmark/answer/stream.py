"""Separates a reply's thinking from its answer while the reply is still arriving."""

from earmark.library.template import THINK_CLOSE, THINK_OPEN


def split_thinking(raw: str, *, opened: bool = False, final: bool = True) -> tuple[str, str]:
    """The thinking and the answer. As `raw` grows, each only gains at its end.

    `opened` says that the prompt itself ended in the opening tag. Until `final`, what may be the
    start of a tag is held back.
    """
    body = raw.lstrip()
    if not opened:
        if not body.startswith(THINK_OPEN):
            return "", "" if not final and THINK_OPEN.startswith(body) else body
        body = body.removeprefix(THINK_OPEN)
    thinking, closed, answer = body.partition(THINK_CLOSE)
    if not closed and not final:
        starts = (THINK_CLOSE[:length] for length in range(len(THINK_CLOSE) - 1, 0, -1))
        thinking = thinking.removesuffix(next(filter(thinking.endswith, starts), ""))
    return thinking.strip(), answer.lstrip()
