"""The Windows app, installed under Wine. These tests run when EARMARK_DIST holds its installer."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from tests import tiny
from tests.desktop import desktop, eventually, output
from tests.library.hub import Hub
from wine import PYTHON, TOOLS, Wine

SECONDS = 600


class Program:
    """Wine's Python cannot write to a Linux file, so `cat` keeps what it says."""

    def __init__(self, command, folder, environment):
        self._logs = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self._keepers = [
            subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=f) for f in self._logs
        ]
        self.process = subprocess.Popen(
            ["wine", *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._keepers[0].stdin,
            stderr=self._keepers[1].stdin,
        )
        for keeper in self._keepers:
            keeper.stdin.close()

    def wait(self):
        status = self.process.wait(SECONDS)
        for keeper in self._keepers:  # a program that it started may still hold the pipe
            with contextlib.suppress(subprocess.TimeoutExpired):
                keeper.wait(20)
        return status

    def said(self):
        """Its standard output and its standard error so far."""
        raw = (os.pread(log.fileno(), 1 << 24, 0) for log in self._logs)
        return [text.decode(errors="replace").replace("\r\n", "\n") for text in raw]

    def close(self):
        for process in (self.process, *self._keepers):
            process.kill()
            process.wait()
        for log in self._logs:
            log.close()


class Windows:
    def __init__(self, wine, installer):
        self.wine, self.installer = wine, installer
        self.app = wine.profile / "AppData/Local/Programs/Earmark"
        self.data = wine.profile / "AppData/Local/earmark"
        self.documents = wine.profile / "Client files"
        self.documents.mkdir()
        wine.environment["HF_HUB_OFFLINE"] = "1"  # or, finding no model, it would fetch one

    def start(self, *command, **variables):
        program = Program(command, self.documents, self.wine.environment | variables)
        return contextlib.closing(program)

    def run(self, *command, status=0, **variables):
        with self.start(*command, **variables) as program:
            assert program.wait() == status, program.said()
            return program.said()

    def earmark(self, *arguments, **options):
        return self.run(self.app / "earmark.exe", *arguments, **options)

    def json(self, *arguments, **variables):
        return json.loads(self.earmark(*arguments, "--json", **variables)[0])

    def probe(self, name, **variables):
        """Run a function of probes.py on the app's Python. Gives its result, and its log."""
        python = Path(shutil.copy(PYTHON, self.app))
        try:
            found, log = self.run(python, Path(__file__).with_name("probes.py"), name, **variables)
        finally:
            python.unlink()
        return json.loads(found.splitlines()[-1]), log

    def install(self):
        self.run(self.installer, "/S")

    def processes(self, *names):
        """Those of this Wine whose program has one of the names."""
        prefix = self.wine.environment["WINEPREFIX"]
        return [
            process
            for process in psutil.process_iter(["name", "environ"])
            if process.info["name"] in names
            and (process.info["environ"] or {}).get("WINEPREFIX") == prefix
        ]

    def xdotool(self, *arguments):
        return output("xdotool", *arguments, DISPLAY=self.wine.environment["DISPLAY"])

    def end_earmark(self):
        def none_left():
            for process in (found := self.processes("earmark.exe", "earmarkw.exe")):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            return not found

        eventually(none_left)


@pytest.fixture(scope="session")
def bare_windows(dist, tmp_path_factory):
    installers = list(dist.glob("earmark-*-setup.exe"))
    if sys.platform != "linux" or not installers:
        pytest.skip("on Linux, build the installer with packaging/build.py --windows")
    if not all(map(shutil.which, TOOLS)):
        pytest.fail("Wine is not installed. Run: python scripts/wine.py --install-only")
    folder = tmp_path_factory.mktemp("wine")
    try:
        with desktop() as display, (wine := Wine(folder, display)).running():
            yield Windows(wine, max(installers, key=os.path.getmtime))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def windows(bare_windows):
    if not (bare_windows.app / "earmark.exe").exists():
        bare_windows.install()
    yield bare_windows
    bare_windows.end_earmark()


@pytest.fixture
def with_model(windows, tmp_path):
    """The app downloads the tiny model from a stand-in for the hub, and converts it."""
    if not (windows.data / "models/tiny").exists():
        with Hub() as hub:
            hub.publish("acme/tiny", tiny.write_checkpoint(tmp_path / "tiny"))
            windows.earmark("models", "add", "acme/tiny", HF_ENDPOINT=hub.url, HF_HUB_OFFLINE="0")
    return windows
