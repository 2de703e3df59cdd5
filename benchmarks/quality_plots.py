"""Charts that compare models, with a colour for each grounding mode."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from quality_labelled import RIGHT
from quality_report import CONTAINS, COSINE, F1, SECONDS, Result
from quality_runs import Record
from quality_scores import Estimate

_COLOURS = {"auto": "#0072b2", "whole": "#e69f00", "passages": "#009e73"}
Panel = Mapping[tuple[str, str], Estimate]


def draw(results: Sequence[Result], timings: Sequence[Record], prefix: Path) -> None:
    scores = {
        measure: {(r.model, r.grounding): e for r in results if (e := r.estimate(measure))}
        for measure in (CONTAINS, F1, COSINE)
    }
    titles = {
        "cached": "cache length, tokens",
        "prepare": "time to prepare, s",
        "with_cache": "answer with the cache, s",
        "without_cache": "answer without it, s",
    }
    times = {
        title: {(t["model"], t["grounding"]): _range(t[key]) for t in timings}
        for key, title in titles.items()
    }
    for name, panels in (("scores", scores), ("times", times)):
        if any(panels.values()):
            prefix.parent.mkdir(parents=True, exist_ok=True)
            _figure(panels).savefig(f"{prefix}-{name}.png", dpi=110)
    if labelled := [result for result in results if result.measures[RIGHT]]:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        _against_seconds(labelled).savefig(f"{prefix}-seconds.png", dpi=110)


def _against_seconds(results: Sequence[Result]) -> Figure:
    figure = Figure(figsize=(8.4, 3.8), layout="constrained")
    axes, models = figure.add_subplot(), list(dict.fromkeys(result.model for result in results))
    for result in results:
        right, seconds = result.estimate(RIGHT), result.estimate(SECONDS)
        assert right and seconds
        axes.errorbar(
            seconds.value,
            100 * right.value,
            [[100 * (right.value - right.low)], [100 * (right.high - right.value)]],
            color=_COLOURS[result.grounding],
            marker="os^Dv"[models.index(result.model) % 5],
            label=f"{result.model}, {result.grounding} (n = {right.count})",
        )
    axes.set(xlabel=SECONDS, ylabel=f"{RIGHT}, %", ylim=(0, 100), xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, fontsize="small", loc="outside right center")
    return figure


def _range(measured: float | list[float]) -> Estimate:
    values = measured if isinstance(measured, list) else [measured]
    return Estimate(statistics.median(values), min(values), max(values), len(values))


def _figure(panels: Mapping[str, Panel]) -> Figure:
    figure = Figure(figsize=(3.2 * len(panels), 3.6), layout="constrained")
    legend: dict[str, Patch] = {}
    for number, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), number)
        models = list(dict.fromkeys(model for model, _ in panel))
        modes = list(dict.fromkeys(mode for _, mode in panel))
        width = 0.8 / len(modes)
        for (model, mode), e in panel.items():
            place = models.index(model) + (modes.index(mode) + 0.5) * width - 0.4
            error = [[max(0, e.value - e.low)], [max(0, e.high - e.value)]]
            legend[mode] = Patch(color=_COLOURS[mode], label=mode)
            axes.bar(place, e.value, 0.9 * width, yerr=error, color=_COLOURS[mode])
        counts = [
            sorted({e.count for (m, _), e in panel.items() if m == model}) for model in models
        ]
        labels = [f"{m}\nn = {', '.join(map(str, n))}" for m, n in zip(models, counts, strict=True)]
        axes.set_xticks(range(len(models)), labels)
        axes.set_title(title)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=legend.values(), loc="outside lower center", ncols=3, frameon=False)
    return figure
