"""Has the model choose a job from the user's own words.

It sees the question and the kinds of files, and none of their text. So the choice costs only the
question's own tokens, and no document can sway it.
"""

from pathlib import PurePath

from earmark.answer.jobs.work import Instruction, Work
from earmark.answer.request import Request

_WORDS = {
    "answer": "Answer",
    "summarise": "Summary",
    "extract": "List",
    "compare": "Diff",
    "calculate": "Calculate",
}
_SPREADSHEETS = frozenset((".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"))
_LONGEST_QUESTION = 400
"""In characters. A longer message is a text of its own, and is answered plainly."""
# A calculation is quick, and gives way to a plain answer if it finds no figures, so a small chance
# starts one. Of a table, a plain answer sees only a few rows, so there a smaller chance will do.
_TO_CALCULATE, _TO_QUERY = 0.25, 0.1
_CHOOSING = Instruction(
    """Choose the job that a request about the user's files needs.
Answer: look up one fact in a text, say yes or no, explain, or write something.
Summary: summarise, or say what a document is about.
List: go through a text and list every instance of something.
Diff: find whether and how two versions differ.
Calculate: work out a sum, count, average, change, ratio or date, or ask anything of a table.""",
    tuple(
        (f"Files: {files}\nRequest: {request}", f"Job: {job}")
        for files, request, job in (
            ("text", "How much is the deposit?", "Answer"),
            ("text", "Give me the gist of the part on safety", "Summary"),
            ("table", "Who is the customer on order 1182?", "Calculate"),
            ("text, text", "How does the new draft differ?", "Diff"),
            ("text", "What are the rules on subletting?", "Answer"),
            ("text", "Find all the penalties", "List"),
            ("text, text", "How many vans were at the depot?", "Answer"),
            ("text, table", "What was the change in staff costs from 2021 to 2022?", "Calculate"),
            ("text, table", "What were the staff costs in 2022?", "Answer"),
            ("text", "When does the warranty run out?", "Answer"),
            ("table", "Which branch sold least?", "Calculate"),
            ("text", "What are the two grants worth in all?", "Calculate"),
            ("text", "Make that shorter", "Answer"),
        )
    ),
    lead="Job:",
    beside=True,
)


def choose(work: Work) -> str:
    request, wanted = work.request, work.request.answer_type
    if not _can_choose(work) or len(request.question) > _LONGEST_QUESTION:
        return "answer"
    if wanted and wanted.kind in ("yes/no", "choice"):
        return "answer"
    kinds = sorted("table" if is_spreadsheet(d.name) else "text" for d in request.readable)[::-1]
    asked = " ".join(filter(None, (calculated_before(request), request.question)))
    prompt = f"Files: {', '.join(kinds[:1] + kinds[1:][-1:])}\nRequest: {asked}"
    chances = dict(zip(_WORDS, work.weigh(_CHOOSING, prompt, list(_WORDS.values())), strict=True))
    only_tables = "text" not in kinds
    if only_tables:  # a query lists rows without having each of them read
        chances["calculate"] += chances.pop("extract")
    if len(kinds) == 1:  # one file cannot be compared, and that must not hide the next best job
        del chances["compare"]
    job = max(chances.keys() - {"answer"}, key=chances.__getitem__)
    if job == "calculate" or wanted:
        enough = _TO_CALCULATE if not only_tables else 0 if wanted else _TO_QUERY
        return "calculate" if chances["calculate"] >= enough else "answer"
    # These jobs read every page, so the chances of other jobs must not add up to start one.
    return job if chances[job] > chances["answer"] else "answer"


def prepare(work: Work) -> None:
    """Read the instruction while the user types, so that the first question need not wait."""
    if _can_choose(work):
        work.read_opening(_CHOOSING)


def _can_choose(work: Work) -> bool:
    entry = work.model.entry
    return bool(entry and entry.chooses_jobs and work.request.readable)


def is_spreadsheet(name: str) -> bool:
    return PurePath(name).suffix.lower() in _SPREADSHEETS


def calculated_before(request: Request) -> str | None:
    """The last question, if code worked out its answer. "And in April?" leans on it."""
    *_, asked, replied, _ = [None, None, *request.messages]
    return asked.text if asked and replied and replied.job == "calculate" else None
