"""A real X server with a window manager, for the tests of the built apps."""

import contextlib
import os
import subprocess
import time

import pytest


def output(*command, **variables):
    environment = os.environ | variables
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


def eventually(look, seconds=240):
    end = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > end:
            pytest.fail(f"It did not happen in {seconds} seconds.")
        time.sleep(0.2)
    return found


@contextlib.contextmanager
def desktop():
    """Gives the name of its display."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1440x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        name = f":{server.stdout.readline().strip()}"
        manager = subprocess.Popen(["openbox"], env=os.environ | {"DISPLAY": name})
        try:
            eventually(lambda: output("xdotool", "get_num_desktops", DISPLAY=name))
            yield name
        finally:
            manager.kill()
            manager.wait()
            server.terminate()
