"""The speed benchmark's results, as Markdown tables and plots.

python benchmarks/speed_report.py RESULTS.json ... [--images FOLDER]
"""

import argparse
import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from earmark.progress import format_bytes

Results = dict[str, Any]
_OURS, _THEIRS = "#0072b2", "#e69f00"
_TESTS = {"prefill": "prefill", "decode": "decoding"}
median = statistics.median


def tables(runs: Sequence[Results]) -> Iterator[str]:
    yield from dict.fromkeys(
        f"{run['processor']}, {run['threads']} threads, kernels {run['kernels'] or 'off'}."
        for run in runs
    )
    if measured := [run for run in runs if run.get("depths")]:
        yield from _depths(measured)
    if measured := [run for run in runs if "deep" in run]:
        columns = [_deep(run["deep"]) for run in measured]
        yield _header("", *(run["model"] for run in measured))
        yield from (_row(title, *(column[title] for column in columns)) for title in columns[0])
    for run in runs:
        if chat := run.get("chat"):
            without = "without reuse"
            title = f"turn, on {run['model']}"
            yield _header(title, "prompt", "first token, s", without, "CPU seconds", without)
            for turn in sorted({1, min(2, len(chat)), (len(chat) + 1) // 2, len(chat)}):
                row = chat[turn - 1]
                cells = (f"{row[key]:.2f}" for key in ("reuse", "none", "reuse_cpu", "none_cpu"))
                yield _row(turn, f"{row['prompt']:,}", *cells)
    if measured := [run for run in runs if "window" in run]:
        yield _header(
            "tokens a second", "the window", "a bare loop", "difference", "idle, of a core"
        )
        for run in measured:
            ours, bare, idle = (run["window"][key] for key in ("window", "bare", "idle_percent"))
            difference = f"{median(ours) / median(bare) - 1:+.1%}"
            yield _row(run["model"], _spread(ours), _spread(bare), difference, f"{idle[0]:.1f}%")


def draw(runs: Sequence[Results], folder: Path) -> None:
    if measured := [run for run in runs if run.get("depths")]:
        _plot_depths(measured).savefig(folder / "speed-depths.png", dpi=110)
    if chat := next((run for run in runs if "chat" in run), None):
        _plot_chat(chat).savefig(folder / "speed-turns.png", dpi=110)


def _depths(runs: Sequence[Results]) -> Iterator[str]:
    for test, title in _TESTS.items():
        limit = ["of the bandwidth limit"] if test == "decode" else []
        yield _header(
            "model", f"{title} at", "Earmark", "llama.cpp", "its setting", "ratio", *limit
        )
        for run in runs:
            for place, (depth, tests) in enumerate(run["depths"].items()):
                ours, (setting, theirs) = tests[test]["earmark"], _best_peer(tests[test])
                cells = [
                    "" if place else run["model"],
                    f"{int(depth):,}",
                    _spread(ours),
                    "",
                    "",
                    "",
                ]
                if theirs:
                    ratio = f"{median(ours) / median(theirs):.2f}"
                    cells[3:] = _spread(theirs), f"{run['gguf']}, {setting}", ratio
                read = run["weight_bytes"] + int(depth) * run["bytes_per_token"]
                yield _row(
                    *cells, *(f"{median(ours) * read / run['bandwidth']:.0%}" for _ in limit)
                )
    found = ", ".join(f"{run['bandwidth'] / 1e9:.1f}" for run in runs)
    yield f"\nMemory bandwidth in these runs: {found} GB a second."


def _deep(deep: Results) -> dict[str, str]:
    turn, cpu = median(deep["turn"]), median(deep["turn_cpu"])
    cells = {
        "depth": f"{deep['depth']:,}",
        "reading it all": f"{deep['first_read']:.1f} s",
        "a turn's first token": f"{turn:.2f} s: {1 + deep['first_read'] / turn:.0f}× sooner",
        "its CPU seconds": f"{cpu:.2f}: 1/{1 + deep['first_read_cpu'] / cpu:.0f}",
    }
    for title, speeds in deep["drafting"].items():
        plain, drafting = median(speeds["plain"]), median(speeds["drafting"])
        cells[f"{title}, with drafting"] = (
            f"{drafting:.1f} tokens a second: {drafting / plain:.2f}×"
        )
    titles = {"rewind": "a rewind", "restore": "a restore from disk", "load": "loading the model"}
    cells |= {title: f"{median(deep[key]):.2f} s" for key, title in titles.items()}
    cells["idle"] = f"{deep['idle_percent']:.1f}% of a core"
    cells["the engine's peak memory"] = format_bytes(deep["peak_bytes"])
    return cells


def _plot_depths(runs: Sequence[Results]) -> Figure:
    figure = Figure(figsize=(8, 2.4 * len(runs)), layout="constrained")
    for run, row in zip(runs, figure.subplots(len(runs), 2, squeeze=False), strict=True):
        for (test, title), axes in zip(_TESTS.items(), row, strict=True):
            ours = [column[test]["earmark"] for column in run["depths"].values()]
            theirs = [_best_peer(column[test])[1] or [0] for column in run["depths"].values()]
            peer = f"llama.cpp, {run['gguf']}"
            for name, colour, shift, speeds in (
                ("Earmark", _OURS, -0.2, ours),
                (peer, _THEIRS, 0.2, theirs),
            ):
                errors = [
                    [median(s) - min(s) for s in speeds],
                    [max(s) - median(s) for s in speeds],
                ]
                places, heights = [n + shift for n in range(len(speeds))], list(map(median, speeds))
                axes.bar(places, heights, 0.38, yerr=errors, color=colour, label=name)
            axes.set_xticks(range(len(ours)), [f"{int(depth):,}" for depth in run["depths"]])
            axes.set(title=f"{run['model']}: {title}", xlabel="depth", ylabel="tokens a second")
            axes.spines[["top", "right"]].set_visible(False)
            axes.margins(y=0.3)
            axes.legend(frameon=False, ncols=2, fontsize="small")
    return figure


def _plot_chat(results: Results) -> Figure:
    figure, chat = Figure(figsize=(7, 3), layout="constrained"), results["chat"]
    axes, turns = figure.add_subplot(), range(1, len(chat) + 1)
    for key, name, colour in (("none", "without reuse", _THEIRS), ("reuse", "Earmark", _OURS)):
        axes.plot(turns, [row[key] for row in chat], ".-", color=colour, label=name)
    title = f"A chat about a document, on {results['model']}"
    axes.set(title=title, xlabel="turn", ylabel="seconds to the first token")
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure


def _best_peer(speeds: dict[str, list[float]]) -> tuple[str, list[float]]:
    """A setting that had only one run still counts, if that beats the chosen one's median."""
    peers = ((name, values) for name, values in speeds.items() if name != "earmark")
    return max(peers, key=lambda peer: median(peer[1]), default=("", []))


def _spread(values: Sequence[float], digits: int = 1) -> str:
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    return f"{median(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _header(*titles: str) -> str:
    return f"\n{_row(*titles)}\n{'|---' * len(titles)}|"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("results", type=Path, nargs="+", help="files that speed.py wrote")
    parser.add_argument("--images", type=Path, help="draw the plots in this folder")
    args = parser.parse_args()
    runs = [json.loads(path.read_bytes()) for path in args.results]
    print("\n".join(tables(runs)))
    if args.images:
        draw(runs, args.images)


if __name__ == "__main__":
    main()
