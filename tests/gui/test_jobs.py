"""Jobs in the window."""

import zipfile

import pytest
from PySide6.QtWidgets import QListWidget
from tests.scripted import install_tiny

ROOF = "1. Roof. The landlord repairs the roof within {} days of a notice."
RENT = "2. Rent. The tenant pays the rent on the first day of each {}."


@pytest.fixture
def user(launch, paths, script):
    install_tiny(paths)
    script.insists = False
    return launch(context=8192)


@pytest.fixture
def versions(tmp_path):
    (tmp_path / "old.txt").write_text(f"{ROOF.format(10)}\n\n{RENT.format('month')}")
    (tmp_path / "new.txt").write_text(f"{ROOF.format(30)}\n\n{RENT.format('<b>year')}")
    return tmp_path / "old.txt", tmp_path / "new.txt"


def test_a_suggestion_runs_its_job_and_one_click_answers_plainly(user, script, versions):
    script.replies = [" The landlord repairs the roof.", "A plain reply."]
    user.drop(versions[0])
    user.click("Summarise this.")
    assert "The landlord repairs the roof. [1]" in user.answered().reply.toPlainText()
    user.sees("Summarised part by part: 1 of 1 read")
    user.click("Answer plainly")
    user.answered()
    assert user.transcript() == [("Summarise this.", "A plain reply.")]


def test_a_list_is_exported(user, script, versions, tmp_path):
    script.model = lambda prompt: "Yes" if "roof within" in prompt else "No"
    script.replies = ["Statement"]
    user.drop(versions[0])
    user.click("List all the deadlines.")
    user.answered()
    user.click("Export…")
    user.choose_file(tmp_path / "list.csv")
    user.sees("Exported as list.csv")
    exported = (tmp_path / "list.csv").read_text("utf-8-sig")
    assert "within 10 days" in exported and "rent" not in exported


def test_a_total_shows_its_query_and_its_rows(user, script, tmp_path):
    (tmp_path / "fees.csv").write_text("Day,Firm,Fee\n" + "2024-03-05,Alder,1.10\n" * 9)
    script.replies = [" SELECT COUNT(*) FROM fees;"]
    user.drop(tmp_path / "fees.csv")
    user.click("How many entries are there?")
    assert user.answered().reply.toPlainText() == "9"
    user.sees("Worked out by code, from 9 rows\nSELECT COUNT(*) FROM fees")
    user.click("The rows")
    assert user.named("The rows", kind=QListWidget)[0].count() == 9


def test_changes_are_stepped_through_exported_and_explained(user, script, versions, tmp_path):
    user.drop(*versions)
    user.click("Compare the two versions")
    user.sees("Change 1 of 2")
    dialog = user.dialog()
    assert "Changed: figure" in dialog.view.toPlainText() and "<b>year" in dialog.view.toPlainText()
    user.click("Next")
    user.sees("Change 2 of 2")
    user.click("Export…")
    user.choose_file(tmp_path / "changes.docx")
    user.sees("Exported as changes.docx")
    assert b"<w:ins " in zipfile.ZipFile(tmp_path / "changes.docx").read("word/document.xml")
    user.click("Explain")
    user.answered()
    assert f"Before: “{RENT.format('month')}”" in script.prompt


def test_two_files_are_compared_without_a_model_or_a_chat(launch, versions):
    user = launch()
    user.menu("Compare two versions…")
    for version in versions:
        user.choose_file(version)
    user.sees("From old.txt to new.txt")
    user.click("Swap old and new")
    user.sees("From new.txt to old.txt")
