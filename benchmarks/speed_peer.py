"""llama-bench, one test at a time, so that its tests and Earmark's can take turns."""

import json
import subprocess
import sys
from pathlib import Path

import psutil

SETTINGS = {
    "plain": ["-fa", "off"],
    "flash": ["-fa", "on"],
    "flash-q8": ["-fa", "on", "-ctk", "q8_0", "-ctv", "q8_0"],
}
"""Its ways to do attention. The cache is fp16 unless they say otherwise."""


class Peer:
    """Gives `runs` prefills and then as many decodings, and is suspended between them.

    It fills its cache to the depth once, and waits a second before each test, which is when it is
    suspended. Its own clock times the test alone.
    """

    def __init__(
        self, binary: Path, gguf: Path, setting: str, depth: int, threads: int,
        prefill: int, decode: int, runs: int,
    ) -> None:  # fmt: skip
        command = [str(binary), "-m", str(gguf), "-t", str(threads), "-d", str(depth), "-r", "1"]
        command += ["-p", ",".join([str(prefill)] * runs), "-n", ",".join([str(decode)] * runs)]
        command += ["--delay", "1", "-o", "jsonl", *SETTINGS[setting]]
        self._process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self._process.suspend()

    def tokens_a_second(self) -> float:
        self._process.resume()
        if not (line := self._process.stdout.readline()):
            sys.exit(f"This failed: {' '.join(self._process.args)}")
        self._process.suspend()
        return float(json.loads(line)["avg_ts"])

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
