"""Tables as SQL, and formulas."""

from decimal import Decimal

import docx
import openpyxl
import pytest

from earmark.documents.named import read_named
from earmark.errors import Cancelled, EarmarkError
from earmark.tables import arithmetic, database, schema
from earmark.tables.database import QueryFailed
from earmark.tables.records import records_of

CLEAN = """Date,Vendor,Amount
2024-03-05,Alder Ltd,1200.50
2024-03-20,Total Energies,-200.25
2024-04-02,Alder Ltd,30.00
"""
ROWS = [line.split(",") for line in CLEAN.splitlines()]
MARCH = "SELECT SUM(amount) FROM ledger WHERE strftime('%m', date) = '03'"


@pytest.fixture
def tables(tmp_path):
    def tables(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        documents = read_named(sorted(tmp_path.glob("*.*"))).documents
        return database.sql_tables(records_of((each.name, each) for each in documents))

    return tables


def run(query, tables):
    return database.run(query, tables, lambda: None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "Date;Vendor;Amount\n05.03.2024;Alder Ltd;1.200,50\n20.03.2024;Total Energies;-200,25\n"
        "02.04.2024;Alder Ltd;30,00\n",
        'Purchases 2024\n\nDATE,VENDOR,AMOUNT\n3/5/2024,Alder Ltd,"$1,200.50"\n\n'
        "3/20/2024,Total Energies,($200.25)\n4/2/2024,Alder Ltd,$30\n",
        "Date\tVendor\tAmount\n5 March 2024\tAlder Ltd\t1 200.50\n20/03/24\tTotal SA\t200.25-"
        "\n02-Apr-24\tAlder Ltd\t30\n",
        "Date,Vendor,Amount\n45356,Alder,１２００.５０\n45371,Elm,-200.25\n45384,Alder,30\n",
        CLEAN.replace("Amount\n", "Amount\n,,(GBP)\n"),
        CLEAN + "Total,,1030.25\n",
        CLEAN + ",,1030.25\n",
        CLEAN + ",Grand total:,999\n",
        CLEAN.replace("2024-04", ",Subtotal,1000.25\nDate,Vendor,Amount\n2024-04")
        + ",Sum,1030.25\n",
    ],
)
def test_a_ledger_gives_the_same_figures_however_it_is_saved(tables, saved):
    ledger = tables(ledger=saved)
    assert run("SELECT SUM(amount), COUNT(*) FROM ledger", ledger).rows == [[1030.25, 3]]
    assert run(MARCH, ledger).rows == [[1000.25]]


def test_a_table_without_headings_is_used_all_the_same(tables):
    ledger = tables(ledger=CLEAN.partition("\n")[2])
    assert run("SELECT SUM(column_3) FROM ledger", ledger).rows == [[1030.25]]


def test_spreadsheets_and_word_tables_are_tables_too(tables, tmp_path):
    book, document = openpyxl.Workbook(), docx.Document()
    grid = document.add_table(0, 3)
    for row in ROWS:
        book.active.append(row)
        for cell, text in zip(grid.add_row().cells, row, strict=True):
            cell.text = text
    book.save(tmp_path / "a.xlsx")
    document.save(tmp_path / "b.docx")
    result = run("SELECT file, SUM(amount) FROM entries GROUP BY file", tables())
    assert result.rows == [["a Sheet", 1030.25], ["b", 1030.25]]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (MARCH, ["row 2", "row 3"]),
        ("SELECT SUM(amount) FROM ledger WHERE date = '2024-04'", ["row 4"]),
        ("SELECT vendor FROM ledger ORDER BY amount LIMIT 1", ["row 3"]),
        ("SELECT COUNT(*) FROM ledger WHERE vendor = 'alder ltd'", ["row 2", "row 4"]),
        (
            "SELECT COUNT(*) FROM (SELECT vendor FROM ledger GROUP BY vendor HAVING COUNT(*) > 1)",
            ["row 2", "row 4"],
        ),
        ("SELECT amount FROM ledger WHERE amount = (SELECT MAX(amount) FROM ledger)", ["row 2"]),
    ],
)
def test_a_result_knows_the_rows_that_it_came_from(tables, query, rows):
    assert [row.section for row in run(query, tables(ledger=CLEAN)).sources] == rows


def test_tables_are_joined(tables):
    both = tables(
        invoices="No,Vendor,Amount\nA1,Alder,10\nA2,Birch,20\nA3,Cedar,30\n",
        payments="Invoice,Bank,Paid\nA1,DKB,10\nA3,DKB,30\n",
    )
    query = (
        "SELECT i.no FROM invoices i LEFT JOIN payments p ON p.invoice = i.no WHERE paid IS NULL"
    )
    result = run(query, both)
    assert (result.rows, [row.section for row in result.sources]) == ([["A2"]], ["row 3"])


def test_repeated_values_are_counted_once_each(tables):
    query = "SELECT COUNT(vendor) FROM ledger GROUP BY vendor HAVING COUNT(*) > 1"
    assert run(query, tables(ledger=CLEAN)).rows == [[1]]


def test_counts_are_divided_exactly(tables):
    query = "SELECT COUNT(*) / 2 FROM ledger WHERE vendor != 'a/b'"
    assert run(query, tables(ledger=CLEAN)).rows == [[1.5]]


def test_dates_that_can_be_read_two_ways_are_refused_only_where_it_matters(tables):
    ledger = tables(ledger="Date,Vendor,Amount\n03/04/2024,Alder,10\n05/03/2024,Birch,20\n")
    assert run("SELECT SUM(amount) FROM ledger WHERE date > '2024'", ledger).rows == [[30]]
    with pytest.raises(EarmarkError, match="whether the day or the month comes first"):
        run(MARCH, ledger)


def test_a_column_without_dates_is_not_filtered_as_if_it_had_them(tables):
    with pytest.raises(QueryFailed, match="date does not hold whole dates"):
        run(MARCH, tables(ledger="Date,Vendor,Amount\nspring,Alder,10\nsummer,Birch,20\n"))


def test_nothing_is_left_out_in_silence(tables):
    ledger = tables(
        ledger=CLEAN + "2024-05-01,Birch,€5\n2024-05-02,Birch,TBC\n2024-05-03,Elm,$1\nTotal,,9\n"
    )
    notices = " ".join(run("SELECT SUM(amount) FROM ledger", ledger).notices)
    assert "not entries: ledger.csv, row 8" in notices
    assert "no number: ledger.csv, row 6" in notices
    assert "EUR and USD" in notices


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM ledger",
        "SELECT 1 FROM ledger; DROP TABLE ledger",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA table_info(ledger)",
        "SELECT load_extension('made') FROM ledger",
        "SELECT zeroblob(900000000) FROM ledger",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT MAX(i) FROM n, ledger",
        "SELECT 1030.25",
    ],
)
def test_a_query_can_only_read_the_tables(tables, query, tmp_path, monkeypatch):
    ledger = tables(ledger=CLEAN)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(QueryFailed):
        run(query, ledger)
    assert not (tmp_path / "made.db").exists()


def test_a_query_ends_at_its_limits_and_at_a_stop(tables, monkeypatch):
    ledger, crossed = tables(ledger=CLEAN), ", ".join(f"ledger t{n}" for n in range(30))
    with pytest.raises(QueryFailed, match="more than 500 rows"):
        run(f"SELECT t0.amount FROM {crossed}", ledger)
    ticks = iter(range(3))

    def tick():
        if next(ticks, None) is None:
            raise Cancelled

    with pytest.raises(Cancelled):
        database.run(f"SELECT SUM(t0.amount) FROM {crossed}", ledger, tick)
    monkeypatch.setattr(database, "LONGEST_SECONDS", 0)
    with pytest.raises(QueryFailed, match="it ran for more than"):
        run(f"SELECT SUM(t0.amount) FROM {crossed}", ledger)


def test_headings_and_values_stay_text(tables):
    (table,) = tables(order='Group,"x); DROP TABLE y",2nd,Code\nO\'Neill,a,1,007\nElm,b,2,008\n')
    assert list(table.columns) == ["group_", "x_drop_table_y", "column_2nd", "code"]
    assert "'O''Neill'" in schema.describe(table, "")
    assert run("SELECT MIN(code) FROM order_", [table]).rows == [["007"]]


def test_of_many_values_the_model_is_shown_those_that_the_question_names(tables):
    rows = "".join(f"2024-01-01,Firm{n} Ltd,1\n" for n in range(40))
    (table,) = tables(ledger=f"Date,Vendor,Amount\n{rows}2024-01-02,Alder Ltd,2\n")
    described = schema.describe(table, "What did we pay alder?")
    assert "'Alder Ltd'" in described and "Firm30" not in described


def test_a_statement_by_years_is_no_list_of_records(tables):
    assert tables(costs="Item,2019,2018\nRent,10,12\nStaff,30,31\nOther,1,2\n") == []


@pytest.mark.parametrize(
    ("formula", "result"),
    [("0.1 + 0.2", Decimal("0.3")), ("(126 - 67) / -2", Decimal("-29.5")), ("1 / 0", None),
     ("9 ** 9 ** 9", None), ("open('x')", None)],
)  # fmt: skip
def test_a_formula_is_exact_and_is_only_arithmetic(formula, result):
    assert arithmetic.evaluate(formula) == result
