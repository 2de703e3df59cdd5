"""`summarise`, `extract` and `compare`. The tiny model runs on the real runtime."""

import pytest

TEXT = "1. Roof. It is repaired within {} days.\n\n2. Rent. It is paid by the month."


@pytest.fixture
def lease(tmp_path):
    (tmp_path / "lease.txt").write_text(TEXT.format(10))
    return tmp_path / "lease.txt"


def test_compare_needs_no_model(earmark, lease, tmp_path):
    (new := tmp_path / "new.md").write_text(TEXT.format(30))
    (change,) = earmark.json("compare", lease, new)["changes"]
    assert change["edits"] == [{"old": "10", "new": "30", "flag": "figure"}]
    assert earmark("compare", lease, new, "--out", tmp_path / "out.html") == 0
    assert "within [-10-]{+30+} days" in earmark.out and (tmp_path / "out.html").exists()


@pytest.mark.parametrize("command", ["summarise", "summarize"])
def test_a_summary_counts_its_parts(earmark, tiny, lease, command):
    reply = earmark.json(command, "--doc", lease, "--threads", 1)
    assert reply["coverage"]["documents"] == [
        {"name": "lease.txt", "read": "whole", "note": None, "parts": 1, "parts_read": 1}
    ]
    assert reply["sources"][0]["text"] in TEXT.format(10)


def test_a_list_is_written_to_a_file(earmark, tiny, lease, tmp_path):
    out = tmp_path / "list.xlsx"
    listed = earmark.json("extract", "deadlines", "--doc", lease, "--out", out, "--threads", 1)
    assert listed["coverage"]["documents"][0]["parts_read"] == 1 and out.exists()
    assert all(item["text"] in TEXT.format(10) for item in listed["items"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["summarise"], "with --doc"),
        (["extract", "", "--doc", "lease.txt"], "what is to be listed"),
        (["extract", "fees", "--doc", "lease.txt", "--out", "list.exe"], "end its name in"),
        (["compare", "lease.txt", "lease.txt", "--out", "none/a.docx"], "no folder"),
    ],
)
def test_a_mistake_is_refused_before_any_work(earmark, lease, monkeypatch, arguments, cause):
    monkeypatch.chdir(lease.parent)
    assert earmark(*arguments) == 1 and cause in earmark.err
