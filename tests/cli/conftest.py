import json

import pytest
from tests.scripted import install_tiny

from earmark.cli.main import main
from earmark.paths import Paths


class Shell:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        """The exit status. The two streams are left in `out` and `err`."""
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        self.out, self.err = self._capsys.readouterr()
        return status

    def json(self, *arguments):
        assert self(*arguments, "--json") == 0, self.err
        return json.loads(self.out)

    def ask(self, *arguments):
        return self.json("ask", *arguments, "--max-tokens", 4, "--temperature", 0, "--threads", 1)


@pytest.fixture
def earmark(capsys):
    return Shell(capsys)


@pytest.fixture
def tiny():
    return install_tiny(Paths.locate())
