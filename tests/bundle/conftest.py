"""The built app, away from the checkout. These tests run when EARMARK_DIST names its folder."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from tests.library.real import FOLDER, NAME


class App:
    """Has no Python, nor any other program, on its path."""

    def __init__(self, program, folder):
        self.program, self.folder, self.programs = program, folder, folder / "bin"
        self.programs.mkdir()
        dropped = ("PYTHON", "QT_", "EARMARK_", "VIRTUAL_ENV", "ORT_", "WAYLAND_", "XDG_CURRENT")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        self.environment.update(PATH=str(self.programs), EARMARK_HOME=str(folder / "home"))

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [self.program, *arguments],
            cwd=self.folder,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, *arguments, **variables):
        with self.start(*arguments, **variables) as process:
            try:
                output, errors = process.communicate(timeout=600)
            finally:
                process.kill()
        assert process.returncode == 0, errors
        return output

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))


@pytest.fixture(scope="session")
def app(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app") / "Tëst 用户"
    if sys.platform == "darwin":
        shutil.copytree(dist / "Earmark.app", folder / "Earmark.app", symlinks=True)
        yield App(folder / "Earmark.app/Contents/MacOS/earmark", folder)
    else:
        archives = dist.glob("earmark-*.zip" if sys.platform == "win32" else "earmark-*.tar.gz")
        shutil.unpack_archive(max(archives, key=os.path.getmtime), folder)
        yield App(folder / "earmark" / "earmark", folder)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def with_model(app):
    """The app converts the checkpoint that the other tests have left, or else downloads it."""
    checkpoint = FOLDER / ".checkpoint"
    app.run("models", "add", checkpoint if (checkpoint / ".whole").exists() else NAME)
    return app
