"""How often models answer rightly in each grounding mode, and how well their replies are checked.

    python benchmarks/quality.py squad.json --model smollm2-360m --results ~/earmark-quality

Replies are kept under --results, so a run that is stopped goes on where it was, and --score-only
scores what is there. docs/quality.md explains the columns.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import quality_runs
import quality_sets
from quality_runs import Log

from earmark.errors import EarmarkError
from earmark.settings import GROUNDINGS, Settings


def main() -> None:
    args = _arguments()
    if args.planted or quality_sets.holds_versions(args.set):
        _run_jobs(args)
        return
    name = f"{args.set.stem}-{args.articles or 'all'}" + "-tuning" * args.tuning
    name += "-untyped" * args.untyped + "-cold" * args.cold
    sampling = quality_sets.Sampling(
        args.questions, args.articles, args.spread, args.tuning, args.seed, args.longest
    )
    groups = quality_sets.load(args.set, args.results / "documents" / args.set.stem, sampling)
    base = Settings(
        temperature=0, max_tokens=args.max_tokens, threads=args.threads, context=args.context
    )
    folder = args.results / f"{name}-{args.max_tokens}-tokens-seed-{args.seed}"
    logs = {
        (model, grounding): Log(folder / f"{model}.{grounding}.jsonl")
        for model in args.model
        for grounding in args.grounding
    }
    timings = []
    for model in [] if args.score_only else args.model:
        settings = replace(base, model=model)
        with quality_runs.controller_in(args.results, settings) as controller:
            quality_runs.install(controller)
            for group in [] if args.timing_only else groups:
                for grounding in args.grounding:
                    log, typed, ahead = logs[model, grounding], not args.untyped, not args.cold
                    quality_runs.answer_all(
                        controller, group, grounding, log, typed=typed, reads_ahead=ahead
                    )
        if args.timed:
            few = replace(groups[0], questions=groups[0].questions[: args.timed])
            with tempfile.TemporaryDirectory() as home:
                timings += quality_runs.time_answers(Path(home), settings, few, args.grounding)
    _report(args, groups, logs, timings, folder / "timings.json")


def _run_jobs(args: argparse.Namespace) -> None:
    import quality_planted
    import quality_versions  # loads the writers of PDF and DOCX

    scratch = args.results / "documents" / args.set.stem
    if not args.planted:
        print("\n".join(quality_versions.report(args.set, scratch)))
        return
    for model in args.model:
        settings = Settings(model=model, threads=args.threads, context=args.context)
        with quality_runs.controller_in(args.results, settings) as controller:
            quality_runs.install(controller)
            for line in quality_planted.report(args.set, scratch, controller, args.seed):
                print(line, flush=True)


def _report(
    args: argparse.Namespace,
    groups: list[quality_sets.Group],
    logs: dict[tuple[str, str], Log],
    timings: list[quality_runs.Record],
    kept: Path,
) -> None:
    import quality_report  # loads the embedder's runtime and matplotlib, which a run does not need

    if timings:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(timings, indent=2), encoding="utf-8")
    elif kept.exists():
        timings = json.loads(kept.read_bytes())
    scored = [] if args.timing_only else groups
    scores = quality_report.score(args.results, scored, logs, silence_is_no=args.silence_is_no)
    print(quality_report.tables(scores, timings))
    if args.plots:
        import quality_plots

        quality_plots.draw(scores.results, timings, args.plots)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("set", type=Path, help="a question set, as JSON")
    add("--results", type=Path, required=True, help="a folder for replies and caches")
    add("--model", nargs="+", default=["smollm2-360m"])
    add("--grounding", nargs="+", choices=GROUNDINGS, default=list(GROUNDINGS))
    add("--questions", type=int, default=150, help="how many to ask")
    add("--articles", type=int, default=4, help="how many to attach together; 0 for all")
    add("--spread", type=int, default=8, help="how many articles the questions come from")
    add("--longest", type=int, metavar="CHARACTERS", help="leave out longer labelled documents")
    add("--tuning", action="store_true", help="ask about the articles that are never reported")
    add("--untyped", action="store_true", help="ask as in a chat, without the questions' types")
    add("--cold", action="store_true", help="read nothing ahead of the first question")
    add("--silence-is-no", action="store_true", help='take "not found" for a gold answer of no')
    add("--planted", action="store_true", help="list and summarise one long text of the set")
    add("--seed", type=int, default=0)
    add("--max-tokens", type=int, default=40)
    add("--context", type=int)
    add("--threads", type=int)
    add("--timed", type=int, default=5, help="how many questions to time; 0 for none")
    add("--plots", type=Path, metavar="PREFIX", help="writes PREFIX-{scores,times,seconds}.png")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--score-only", action="store_true", help="run no chat model")
    only.add_argument("--timing-only", action="store_true", help="time, and score nothing")
    args = parser.parse_args()
    if min(args.questions, args.spread) < 1 or min(args.articles, args.timed) < 0:
        parser.error("--questions and --spread start at 1, --articles and --timed at 0")
    return args


if __name__ == "__main__":
    try:
        main()
    except EarmarkError as error:
        sys.exit(str(error))
