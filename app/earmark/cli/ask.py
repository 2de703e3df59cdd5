"""`earmark ask`: one turn, streamed."""

import argparse

from earmark.answer.answer_type import KINDS, answer_type
from earmark.answer.request import JOBS, Job
from earmark.cli.options import Commands, add_command, question_from
from earmark.cli.terminal import Terminal
from earmark.cli.turn import add_turn_options, run_turn


def register(commands: Commands) -> None:
    parser = add_command(commands, "ask", "ask one question, and stream the reply", _ask)
    parser.add_argument("question", metavar="QUESTION", help="- reads it from standard input")
    add_turn_options(parser)
    parser.add_argument("--system", metavar="TEXT", help="this chat's system prompt")
    parser.add_argument("--type", type=str.lower, choices=KINDS, help="an answer of this type")
    parser.add_argument(
        "--choice", action="append", default=[], metavar="TEXT", help="one of the allowed answers"
    )
    parser.add_argument(
        "--job", type=str.lower, choices=JOBS, default="auto", help="by default the model chooses"
    )


def _ask(args: argparse.Namespace, terminal: Terminal) -> None:
    question, wanted = question_from(args.question), answer_type(args.type, args.choice)
    run_turn(
        args,
        terminal,
        question,
        Job(args.job),
        lambda reply, _: terminal.result(reply.to_json(), ""),
        wanted,
    )
