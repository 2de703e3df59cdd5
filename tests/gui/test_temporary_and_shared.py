"""Temporary chats, and a window that shares its data with other programs."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.scripted import install_tiny
from tests.server.conftest import client_for

from earmark.cli.main import main


def test_a_temporary_chat_changes_no_file_and_is_gone_after_a_restart(user, launch, home, tmp_path):
    def files():
        return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}

    user.ask("Stored")
    user.wait(lambda: user.window.read_ahead.read >= 1)
    user.menu("New temporary chat")
    user.sees("Nothing in it is saved")
    user.window.workspace.remembered.sync()
    before = files()
    (tmp_path / "memo.txt").write_text("The code word is heron. " * 30)
    user.drop(tmp_path / "memo.txt")
    assert user.ask("What is the code word?").reply.toPlainText() == "OK"
    user.editor.replace_text("A heron draft")
    user.window.conversation.drafts.save()
    assert files() == before

    user = launch()
    assert user.wait(user.chats) == ["Stored"]
    assert not any(b"heron" in content for content in files().values())


def test_a_chat_that_another_program_deletes_leaves_the_window_its_draft(user):
    user.ask("Doomed")
    user.editor.replace_text("Half a thought")
    assert main(["chats", "delete", user.window.conversation.id, "--yes"]) == 0
    user.sees("deleted outside this window")
    assert user.editor.toPlainText() == "Half a thought"


def test_the_window_the_command_line_and_the_server_work_at_once(launch, paths, tmp_path):
    install_tiny(paths)
    document = tmp_path / "lease.txt"
    document.write_text("The lease ends on 31 March.\n\n" * 40)
    user = launch(real=True, device="cpu", temperature=0, max_tokens=20, grounding="whole")
    earmark = [sys.executable, "-m", "earmark"]

    def from_a_terminal():
        command = [*earmark, "ask", "When?", "--doc", document, "--json"]
        return [json.loads(subprocess.check_output(command))["text"] for _ in range(2)]

    def through_the_server():
        command = [*earmark, "serve", "--port", "0", "--doc", document]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                with client_for(server.stdout.readline().strip()) as client:
                    messages = [{"role": "user", "content": "When?"}]
                    reply = client.chat.completions.create(model="tiny", messages=messages)
                return [reply.choices[0].message.content.strip()]
            finally:
                server.terminate()

    with ThreadPoolExecutor() as pool:
        others, replies = [pool.submit(from_a_terminal), pool.submit(through_the_server)], []
        while not replies or not all(other.done() for other in others):
            user.window.open_documents([document])
            user.ask("When?")
            replies.append(user.window.conversation.turns[0].text)
    assert len({*replies, *others[0].result(), *others[1].result()}) == 1
    user.wait(lambda: len(user.chats()) == len(replies) + 2)
