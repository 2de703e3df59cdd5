"""How long Earmark takes to show its window, beside an empty PySide6 window of the same size.

    python benchmarks/start.py [--bundle dist/earmark/earmark] [--rounds N]

Linux only. Each time runs from starting the process until its pixels reach an Xvfb screen: first
the frame's, and then those of the controls. Earmark uses the installed models, and a temporary
folder for the rest.
"""

import argparse
import contextlib
import mmap
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from earmark.gui.widgets.theme import LIGHT
from earmark.paths import Paths

Look = Callable[[], bool]
WIDTH, HEIGHT = 1440, 900
EMPTY = (
    "from PySide6.QtWidgets import QApplication, QMainWindow;"
    "app = QApplication([]); window = QMainWindow(); window.resize(1280, 820); window.show();"
    "app.exec()"
)


@contextlib.contextmanager
def screen(folder: Path) -> Iterator[tuple[str, Look, Look]]:
    """A display's name, and ways to ask whether it shows a window, and Earmark's controls."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nocursor", "-fbdir", str(folder)]
    command += ["-screen", "0", f"{WIDTH}x{HEIGHT}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            name = f":{server.stdout.readline().strip()}"
            with (folder / "Xvfb_screen0").open("rb") as file:
                pixels = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            middle = len(pixels) - 4 * (HEIGHT // 2 * WIDTH + WIDTH // 2)
            accent, top = bytes.fromhex(LIGHT.accent[1:])[::-1], (0, len(pixels) // 4)
            yield (
                name,
                lambda: any(pixels[middle : middle + 3]),
                lambda: pixels.find(accent, *top) > 0,
            )
        finally:
            server.terminate()


def seconds_to_draw(command: list[str], *looks: Look) -> list[float]:
    while looks[0]():  # the last window is still going
        time.sleep(0.01)
    start, seconds = time.perf_counter(), []
    with subprocess.Popen(command) as process:
        for drawn in looks:
            while not drawn():
                if process.poll() is not None or time.perf_counter() > start + 60:
                    process.kill()
                    sys.exit(f"{command[0]} showed no window.")
                time.sleep(0.004)
            seconds.append(time.perf_counter() - start)
        process.kill()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--bundle", help="a built app's executable, to time as well")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    commands = {
        "empty window": [sys.executable, "-c", EMPTY],
        "from source": [sys.executable, "-P", "-m", "earmark"],
        **({"bundle": [args.bundle]} if args.bundle else {}),
    }
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, screen(Path(folder)) as (display, *looks):
        models = str(Paths.locate().models)
        os.environ.update(DISPLAY=display, QT_QPA_PLATFORM="xcb")
        os.environ.update(EARMARK_HOME=folder, EARMARK_MODELS=models)
        for _ in range(args.rounds + 1):
            for name, command in commands.items():
                stages = [name] if EMPTY in command else [f"{name}: frame", f"{name}: ready"]
                taken = seconds_to_draw(command, *looks[: len(stages)])
                for stage, seconds in zip(stages, taken, strict=True):
                    times[stage].append(seconds)
    print(f"Medians of {args.rounds} interleaved rounds, after one to warm up.")
    for name, (_, *taken) in times.items():
        ratios = [own / empty for own, empty in zip(taken, times["empty window"][1:], strict=True)]
        print(
            f"{name:<20}{1000 * statistics.median(taken):>6.0f} ms"
            f"{statistics.median(ratios):>7.2f}×  ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
