"""A whole run with no network, and every system call of every thread and child traced."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from tests.documents import fixtures
from tests.library.real import FOLDER, smollm2
from tests.reliability.shell import ASK, EARMARK, isolated

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="it needs strace")
PYTHON = shlex.quote(sys.executable)
WINDOW = Path(__file__).with_name("busy_window.py")
CALLS = "connect,sendto,sendmsg,sendmmsg,openat,open,creat,mkdir,mkdirat"


def traced(script, folder, **variables):
    log = folder / "trace"
    strace = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", f"trace={CALLS}", "-o", log]
    done = isolated("--net", script, folder, *strace, **variables)
    return done.stdout, log.read_text(errors="replace").splitlines()


def attempts(calls):
    """A name lookup shows as a packet to a resolver, or as a socket of the system's for them."""
    return [call for call in calls if re.search(r"AF_INET|sun_path=.*(resolve|avahi)", call)]


def test_the_trace_sees_an_attempt_from_a_childs_native_code(tmp_path):
    knock = "import socket; socket.socket().connect_ex(('127.0.0.1', 9))"
    assert attempts(traced(f'{PYTHON} -c "{knock}" & wait', tmp_path)[1])


def test_a_whole_run_attempts_no_connection_and_writes_only_its_own_folders(tmp_path):
    smollm2()
    fixtures.write_partly_scanned_pdf(tmp_path / "scan.pdf")
    (tmp_path / "page.html").write_text('<img src="http://page.example/a.png"><p>Keys on Friday')
    (tmp_path / "questions.txt").write_text("How much is the deposit?")
    script = f"""
        {EARMARK} read scan.pdf
        {ASK} "How much is the deposit?" --doc scan.pdf --doc page.html --json
        chat=$({EARMARK} chats search deposit | tail -1 | cut -d' ' -f1)
        {EARMARK} chats export $chat --out chat.pdf
        {EARMARK} review --questions questions.txt --doc page.html --max-tokens 4 --out review.docx
        {EARMARK} doctor
        {EARMARK} models list
        {PYTHON} {shlex.quote(str(WINDOW))} 0 . 1 | grep answered
        """
    (tmp_path / "home/config").mkdir(parents=True)
    (tmp_path / "home/config/settings.json").write_text('{"max_tokens": 8, "device": "cpu"}')
    output, calls = traced(
        script,
        tmp_path,
        EARMARK_HOME=str(tmp_path / "home"),
        EARMARK_MODELS=str(FOLDER),
        PYTHONDONTWRITEBYTECODE="1",
        ORT_DISABLE_TELEMETRY=None,  # Earmark must set it by itself
    )
    assert "deposit is 4200 pounds" in output and "by meaning" not in output.partition("}")[0]
    assert (tmp_path / "chat.pdf").stat().st_size and (tmp_path / "review.docx").stat().st_size
    assert any("libonnxruntime-genai" in call for call in calls)
    assert attempts(calls) == []
    writes = (re.search(r'"(/[^"]*)".*O_(CREAT|WRONLY|RDWR)|mkdir.*"(/[^"]*)"', c) for c in calls)
    written = {match[1] or match[3] for match in writes if match}
    own = (str(tmp_path), str(FOLDER), "/dev/")
    assert {path for path in written if not path.startswith(own)} == set()
