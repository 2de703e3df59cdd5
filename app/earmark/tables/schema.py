"""Describes tables to a model, with the values that it needs to write a query about them."""

from collections.abc import Sequence

from earmark.search.words import stems, terms
from earmark.tables.columns import Column
from earmark.tables.database import SqlTable

_FEW_VALUES, _MOST_MATCHES, _LONGEST_VALUE = 14, 6, 50


def describe(table: SqlTable, question: str) -> str:
    asked = set(terms(question))
    lines = [f"  {name} {_described(column, asked)}" for name, column in table.columns.items()]
    return "\n".join([f"Table {table.name}:", *lines])


def by_relevance(tables: Sequence[SqlTable], question: str) -> list[SqlTable]:
    asked = stems(question)
    return sorted(tables, key=lambda table: -len(asked & stems(describe(table, question))))


def _described(column: Column, asked: set[str]) -> str:
    values = [value for value in dict.fromkeys(column.values) if value is not None]
    if column.kind == "number":
        return "NUMBER"
    texts = list(map(str, values))
    if column.kind == "date":
        return f"DATE, from '{min(texts)}' to '{max(texts)}'"
    if len(texts) <= _FEW_VALUES:
        return f"TEXT, one of {_quoted(texts)}"
    # Of many values, those that the question names matter, as it may spell them otherwise.
    shared = {text: len(asked.intersection(terms(text))) for text in texts}
    best, least = max(shared.values()), min(shared.values())
    named = [text for text in texts if shared[text] == best > least][:_MOST_MATCHES]
    return f"TEXT, such as {_quoted(list(dict.fromkeys([*named, *texts[:2]])))}"


def _quoted(texts: Sequence[str]) -> str:
    shown = (t if len(t) <= _LONGEST_VALUE else t[:_LONGEST_VALUE] + "…" for t in texts)
    return ", ".join("'" + text.replace("'", "''") + "'" for text in shown)
