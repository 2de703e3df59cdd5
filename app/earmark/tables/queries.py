"""Rewrites a query: so that it does what it means, and so that it tells which rows it drew on."""

import re
from collections.abc import Collection


def with_exact_division(query: str) -> str:
    """SQLite would drop the remainder where one count is divided by another."""
    return re.sub(r"('[^']*')|\s*/\s*", lambda found: found[1] or " * 1.0 / ", query)


def with_whole_periods(query: str, date_columns: Collection[str]) -> str:
    """A date is never equal to '2024-10', so a query that says so means any day of that month."""

    def within(found: re.Match[str]) -> str:
        return f"{found[1]} LIKE '{found[2]}-%'" if found[1].lower() in date_columns else found[0]

    return re.sub(r"(\w+) ?= ?'(\d{4}(?:-\d\d)?)'", within, query)


def taken_for_dates(query: str) -> set[str]:
    """The columns that are given to a date function, or compared with a date."""
    given = r"(?:strftime\('[^']*', *|\b(?:date|julianday)\()(?:\w+\.)?(\w+)"
    compared = r"(\w+) *(?:[<>]=?|BETWEEN) *'\d{4}-\d\d"
    return {(a or b).lower() for a, b in re.findall(f"{given}|{compared}", query, re.IGNORECASE)}


def with_groups_counted(query: str) -> str:
    """A count alone for each group that passes a test says nothing. It is meant to count them."""
    pattern = (
        r"SELECT COUNT\([^()]*\)( AS \w+)? FROM [^()]* GROUP BY [\w, ]+ HAVING (?!.* LIMIT ).*"
    )
    is_meant = re.fullmatch(pattern, " ".join(query.split()), re.IGNORECASE)
    return f"SELECT COUNT(*) FROM ({query})" if is_meant else query


def tracings(query: str, tables: Collection[str]) -> list[tuple[str, list[str]]]:
    """Each outermost SELECT from the tables, with one more column for each table that it names.

    That column lists the numbers of the table's rows from which the result's row was made.
    """
    import sqlglot  # slow to import, and seldom needed
    from sqlglot import exp
    from sqlglot.dialects.sqlite import SQLite
    from sqlglot.errors import SqlglotError

    try:
        tree = sqlglot.parse_one(query, read=SQLite)
    except SqlglotError:
        return []

    def named(select: exp.Select) -> list[exp.Table]:
        found = (t for t in select.find_all(exp.Table, bfs=False) if t.parent_select is select)
        return [table for table in found if table.name.lower() in tables]

    found = []
    for select in tree.find_all(exp.Select):
        above = select.parent_select
        if not (own := named(select)) or (above and named(above)):
            continue
        totals = (f for each in select.expressions for f in each.find_all(exp.AggFunc))
        groups = select.args.get("group") or any(
            total.parent_select is select and not total.find_ancestor(exp.Window)
            for total in totals
        )
        form = "group_concat({}.rowid)" if groups else "{}.rowid"
        columns = (form.format(table.alias_or_name) for table in own)
        tracing = select.select(*columns, dialect=SQLite).sql(dialect=SQLite)
        found.append((tracing, [table.name.lower() for table in own]))
    return found
