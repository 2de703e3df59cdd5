"""The speed benchmark's results, as Markdown tables and plots."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from earmark.progress import format_bytes

Results = dict[str, Any]
_OURS, _THEIRS = "#0072b2", "#e69f00"
median = statistics.median


def tables(results: Results) -> Iterator[str]:
    yield f"{results['model']}, {results['threads']} threads. Medians, with the range."
    if "depths" in results:
        yield from _depths(results)
        yield from _deep(results["deep"], max(map(int, results["depths"])))
    if chat := results.get("chat"):
        yield "\n| turn | prompt | first token, s | without reuse | CPU seconds | without reuse |"
        yield "|---" * 6 + "|"
        for turn in sorted({1, min(2, len(chat)), (len(chat) + 1) // 2, len(chat)}):
            row = chat[turn - 1]
            cells = (f"{row[key]:.2f}" for key in ("reuse", "none", "reuse_cpu", "none_cpu"))
            yield _row(turn, f"{row['prompt']:,}", *cells)
    if window := results.get("window"):
        ours, bare = window["window"], window["bare"]
        yield (
            f"\nThe window decodes {_spread(ours)} tokens a second and a bare loop "
            f"{_spread(bare)}: {median(ours) / median(bare) - 1:+.1%}. Idle, the window and its "
            f"engine use {window['idle_percent'][0]:.1f}% of a core."
        )


def draw(results: Results, prefix: str) -> None:
    if "depths" in results:
        _plot_depths(results).savefig(Path(f"{prefix}-depths.png"), dpi=110)
    if "chat" in results:
        _plot_chat(results).savefig(Path(f"{prefix}-turns.png"), dpi=110)


def _depths(results: Results) -> Iterator[str]:
    yield "\n| test | depth | Earmark | llama.cpp | its setting | ratio | of the bandwidth limit |"
    yield "|---" * 7 + "|"
    for test in ("prefill", "decode"):
        for depth, tests in results["depths"].items():
            ours, (setting, theirs) = tests[test]["earmark"], _best_peer(tests[test])
            peer = (
                [_spread(theirs), setting, f"{median(ours) / median(theirs):.2f}"] if theirs else []
            )
            read = results["weight_bytes"] + int(depth) * results["bytes_per_token"]
            share = f"{median(ours) * read / results['bandwidth']:.0%}" if test == "decode" else ""
            yield _row(test, f"{int(depth):,}", _spread(ours), *(peer or [""] * 3), share)
    yield f"\nMemory bandwidth is {results['bandwidth'] / 1e9:.1f} GB a second."


def _deep(deep: Results, depth: int) -> Iterator[str]:
    turn, cpu = median(deep["turn"]), median(deep["turn_cpu"])
    yield f"\n| at {depth:,} tokens | |\n|---|---|"
    for title, speeds in deep["drafting"].items():
        plain, drafting = speeds["plain"], speeds["drafting"]
        ratio = median(drafting) / median(plain)
        yield _row(
            f"{title}, drafting", f"{ratio:.2f}×: {_spread(drafting)}, from {_spread(plain)}"
        )
    yield _row("reading it all", f"{deep['first_read']:.1f} s")
    sooner = 1 + deep["first_read"] / turn
    yield _row("a turn's first token", f"{_spread(deep['turn'], 2)} s, {sooner:.0f}× sooner")
    yield _row("its CPU seconds", f"{cpu:.2f}, or 1/{1 + deep['first_read_cpu'] / cpu:.0f}")
    for key in ("rewind", "restore", "load"):
        yield _row(key, f"{_spread(deep[key], 2)} s")
    yield _row("idle", f"{deep['idle_percent']:.1f}% of a core")
    yield _row("peak memory", format_bytes(deep["peak_bytes"]))


def _plot_depths(results: Results) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for place, test in enumerate(("prefill", "decode"), 1):
        axes, columns = figure.add_subplot(1, 2, place), results["depths"].values()
        ours = [column[test]["earmark"] for column in columns]
        theirs = [_best_peer(column[test])[1] or [0] for column in columns]
        bars = (("Earmark", _OURS, -0.2, ours), ("llama.cpp", _THEIRS, 0.2, theirs))
        for name, colour, shift, speeds in bars:
            errors = [[median(s) - min(s) for s in speeds], [max(s) - median(s) for s in speeds]]
            places = [number + shift for number in range(len(speeds))]
            axes.bar(places, list(map(median, speeds)), 0.38, yerr=errors, color=colour, label=name)
        axes.set_xticks(range(len(ours)), [f"{int(depth):,}" for depth in results["depths"]])
        axes.set(title=f"{results['model']}: {test}", xlabel="depth", ylabel="tokens a second")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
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
    peers = ((name, values) for name, values in speeds.items() if name != "earmark")
    return max(peers, key=lambda peer: median(peer[1]), default=("", []))


def _spread(values: Sequence[float], digits: int = 1) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
