"""How often a model chooses the job that a request needs. The requests are model-labelled.

    python benchmarks/job_choice.py [--model NAME] [--tuning]

The first, third and so on of each kind are for tuning, and the others are reported.
"""

import argparse
import contextlib
import tomllib
from pathlib import Path

from earmark.answer.jobs import choice
from earmark.answer.jobs.work import Work
from earmark.answer.pipeline import never
from earmark.answer.request import DocumentRef, Message, Request
from earmark.documents.document import Document
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="smollm3-3b")
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    settings, empty = Settings(model=args.model), Document("", Path(), "", ())
    host, right, tokens = ModelHost(Paths.locate(), settings), list[bool](), list[int]()
    with contextlib.ExitStack() as stack:
        stack.callback(host.unload)
        model = host.load(never)
        for kind in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["kind"]:
            files = tuple(DocumentRef(0, name, lambda: empty) for name in kind["files"])
            for text in kind["requests"][0 if args.tuning else 1 :: 2]:
                work = Work(model, Request("", files, [Message("user", text)], settings), never)
                right.append((chosen := choice.choose(work)) == kind["job"])
                tokens.append(work.computed)
                if not right[-1]:
                    print(f"{chosen}, in place of {kind['job']}: {text}")
    usual = sum(tokens[1:]) / len(tokens[1:])
    print(f"{sum(right)} of {len(right)} right. A choice computes {usual:.0f} tokens.")


if __name__ == "__main__":
    main()
