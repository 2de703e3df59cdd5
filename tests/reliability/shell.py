"""Runs commands as a user's shell would, in Linux namespaces of the test's own."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

EARMARK = f"{shlex.quote(sys.executable)} -m earmark"
ASK = f"{EARMARK} ask --device cpu --max-tokens 8 --temperature 0"


def isolated(kind, script, folder, *wrapper, **variables):
    """`kind` is `--net` or `--mount`. The script ends at its first failure."""
    unshare = ["unshare", "--map-root-user", kind]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this system gives out no namespaces")
    environment = {k: v for k, v in (os.environ | variables).items() if v is not None}
    command = [*unshare, *wrapper, "sh", "-ec", script]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done
