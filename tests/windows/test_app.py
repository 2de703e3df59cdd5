"""The installed app, for a user whose name has a space and letters beyond any one code page."""

import json
import re
import urllib.request

import pytest
from tests.desktop import eventually
from tests.documents import fixtures
from tests.documents.reading import SAMPLES
from tests.search.meaning import write_embedder
from wine import USER

LEASE = "The tenant pays a deposit of 4200 pounds.\nThe lease ends on 30 June 2031."
BRIEFLY = ("--max-tokens", "8", "--temperature", "0", "--threads", "1")
PASSPHRASE = "correct horse battery staple"


@pytest.fixture
def lease(windows):
    return fixtures.write_pdf(windows.documents / "bail à 租约.pdf", [LEASE]).name


def test_doctor_finds_the_users_folders_and_the_kernels(with_model):
    found = with_model.json("doctor")
    assert found["folders"]["data"] == rf"C:\users\{USER}\AppData\Local\earmark"
    assert all(found["versions"].values())
    assert found["kernels"]["used"], found["kernels"]["reason"]


def test_it_reads_a_pdf_by_a_pattern_and_the_formats_that_need_a_library(windows, lease):
    folder = windows.documents
    french = "Le locataire a été prévenu à l'avance, et la clé sera déposée près de l'entrée."
    files = {
        folder / "bail*.pdf": "deposit of 4200 pounds",
        fixtures.write(folder / "old.txt", french.encode("cp1252")): french,
        fixtures.write_docx(folder / "a.docx", fixtures.paragraph(fixtures.run("Clés"))): "Clés",
        fixtures.write_workbook(folder / "a.xlsx", [["Rent", 900]]): "900",
        fixtures.write(folder / "a.heic", (SAMPLES / "receipt.heic").read_bytes()): "23.60",
    }
    for path, words in files.items():
        assert words in windows.earmark("read", path.name)[0]


def test_it_answers_on_the_kernels_and_another_launch_restores_the_cache(with_model, lease):
    ask = ("ask", "How much?", "--doc", lease, "--grounding", "whole", *BRIEFLY)
    first, again = with_model.json(*ask), with_model.json(*ask)
    assert not any("kernels" in notice for notice in first["notices"])
    assert first["tokens"]["generated"] and again["text"] == first["text"]
    assert again["tokens"]["restored"] > max(first["tokens"]["restored"], len(LEASE))


def test_the_lock_encrypts_chats_and_the_cache_and_both_open_again(with_model, lease):
    home = with_model.documents / "locked"
    place = {"EARMARK_HOME": "locked", "EARMARK_MODELS": r"..\AppData\Local\earmark\models"}
    unlocked = place | {"EARMARK_PASSPHRASE": PASSPHRASE}
    first = with_model.json(
        "ask", "Who?", "--doc", lease, "--grounding", "whole", *BRIEFLY, **place
    )

    def readable():
        return any(b"4200" in file.read_bytes() for file in home.rglob("*.sqlite*"))

    assert readable()
    with_model.earmark("lock", "on", **unlocked)
    assert not readable()
    assert "is locked" in with_model.earmark("chats", "list", status=1, **place)[1]
    more = ("ask", "When?", "--chat", first["chat"], *BRIEFLY)
    with_model.json(*more, **unlocked)
    with_model.earmark("lock", "change", "--keyring", **unlocked)
    last = with_model.json(*more, **place)  # the key now comes from the Credential Manager
    assert last["turn"] == 3 and last["tokens"]["restored"] > len(LEASE)


def test_it_serves_a_reply_and_its_children_end_with_it(with_model):
    serve = ("serve", "--port", "0", "--api-key", "key", "--threads", "1")
    body = {"model": "tiny", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}
    headers = {"Content-Type": "application/json", "Authorization": "Bearer key"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with with_model.start(with_model.app / "earmark.exe", *serve) as server:

        def address():
            assert server.process.poll() is None, server.said()
            return re.search(r"http://127\.0\.0\.1:\d+/v1", "".join(server.said()))

        url = f"{eventually(address)[0]}/chat/completions"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        with direct.open(request, timeout=600) as reply:
            assert json.load(reply)["usage"]["completion_tokens"]
        assert len(with_model.processes("earmark.exe")) > 1
    eventually(lambda: not with_model.processes("earmark.exe"))


def test_the_window_takes_a_pdf_from_a_second_launch_and_answers(with_model):
    windows, program = with_model, with_model.app / "earmarkw.exe"
    name = fixtures.write_pdf(windows.documents / "clés 钥匙.pdf", ["They are due on Friday."]).name
    with windows.start(program) as first:

        def shown():
            assert first.process.poll() is None, first.said()
            return windows.xdotool("search", "--onlyvisible", "--name", "Earmark").split()

        def chat():
            chats = [
                windows.json("chats", "show", c["id"]) for c in windows.json("chats", "list")[:1]
            ]
            return next((each for each in chats if each["documents"] == [name]), None)

        (window,) = eventually(shown)
        windows.run(program, name)
        eventually(chat)
        eventually(lambda: windows.xdotool("getactivewindow").strip() == window)
        windows.xdotool("type", "When are the keys due?")
        windows.xdotool("key", "Return")
        (turn,) = eventually(lambda: [turn for turn in chat()["turns"] if turn["finish"]])
        assert turn["question"] == "When are the keys due?" and turn["text"]
        windows.xdotool("key", "alt+F4")
        assert first.wait() == 0 and "Traceback" not in first.said()[1]
    eventually(lambda: not windows.processes("earmark.exe", "earmarkw.exe"))


def test_telemetry_is_off_in_both_runtimes_in_every_process(with_model):
    fixtures.write_partly_scanned_pdf(with_model.documents / "scan.pdf")
    with_model.earmark("models", "add", write_embedder(with_model.documents / "minilm").name)
    # The generator's own telemetry would go out through WinHTTP, each call of which Wine logs.
    seen, log = with_model.probe("telemetry", WINEDEBUG="-all,trace+winhttp")
    with_model.earmark("models", "remove", "all-minilm-l6-v2")
    assert {state for *_, state in seen} == {"off"}, seen
    assert {(job, name.rpartition(".")[2]) for job, name, _ in seen} >= {
        ("earmark.engine.process", "dll"),
        ("earmark.engine.process", "pyd"),
        ("earmark.documents.worker", "pyd"),
        ("earmark.search.encoders", "pyd"),
    }
    assert "WinHttp" not in log


def test_held_files_crashes_and_closed_streams(windows):
    found, _ = windows.probe("peculiarities")
    assert "denied" in found["plain rename"] and "denied" in found["held for ever"]
    assert (found["kept"], found["held briefly"], found["written"]) == ("old", None, "new")
    assert found["crash"] == "No (it crashed: 0xC0000409)."
    assert "EARMARK_PASSPHRASE" in found["input from NUL"]
    assert found["closed pipe"] == ["", 0]
    assert found["cores"] >= 1
