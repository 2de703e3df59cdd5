"""The words that a query may use. A small model otherwise makes up columns, days and sign rules."""

from collections.abc import Sequence

from earmark.citations.dates import dates
from earmark.tables.database import SqlTable

# CASE is left out. Models use it to flip signs that the table already has.
_SQL = """SELECT DISTINCT FROM WHERE AND OR NOT IN IS NULL LIKE BETWEEN EXISTS GROUP ORDER BY HAVING
    ASC DESC LIMIT OFFSET AS LEFT INNER JOIN ON USING UNION ALL EXCEPT INTERSECT SUM COUNT AVG MIN
    MAX ABS ROUND COALESCE LOWER UPPER LENGTH SUBSTR CAST INTEGER strftime julianday"""
_ALIASES = "total net_total amount count average difference share day month year"
_GRAMMAR = """start: QUERY
QUERY: " "? "SELECT" (MARKS WORD | BOUND)+ MARKS? ";"
MARKS: /[ ,().*+\\-\\/<>=!]{{1,6}}/
WORD: {words} | /[a-z][12]?/ | /[0-9]{{1,15}}/ | (TEXT & ~DAY)
TEXT: /'([^'\\n;]|''){{1,80}}'/
DAY: /'[0-9]{{4}}-[0-9][0-9]-[0-9][0-9]'/
BOUND: / ([<>]=?|BETWEEN|AND) / DAY"""


def grammar_for(tables: Sequence[SqlTable], question: str) -> str:
    """A day can bound a period. It can be asked for exactly only if the question names it."""
    names = (name for table in tables for name in (table.name, *table.columns))
    words = {*_SQL.split(), *_ALIASES.split(), *names}
    alternatives = [f'"{word}"' for word in sorted(words)]
    for year, month, day in (day for date in dates(question) for day in date.days):
        if day:
            alternatives.append(f"/'{year or '[0-9]{4}'}-{month:02}-{day:02}'/")
    return _GRAMMAR.format(words=" | ".join(alternatives))
