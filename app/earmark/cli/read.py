"""`earmark read`: the text that the model would be given."""

import argparse
import contextlib
import getpass
import sys
import textwrap
from pathlib import Path

from earmark.cli.options import Commands, add_command
from earmark.cli.terminal import Terminal
from earmark.documents.batch import Recall
from earmark.documents.document import Batch, Document, Failure, Node
from earmark.documents.named import read_named
from earmark.system import is_terminal


def register(commands: Commands) -> None:
    parser = add_command(commands, "read", "print the text that the model would be given", _read)
    parser.add_argument("path", type=Path, metavar="PATH", help="a file or a folder")
    parser.add_argument("--password", metavar="TEXT", help="for a locked PDF; never stored")
    parser.add_argument(
        "--outline", action="store_true", help="print the tree of headings and clauses instead"
    )


def read_files(
    paths: list[Path], terminal: Terminal, password: str | None = None, recall: Recall | None = None
) -> Batch:
    """Read, ask a person at the terminal for passwords, and name what went wrong."""

    def unlock(failure: Failure) -> str | None:
        if password is None and is_terminal(sys.stdin):
            terminal.notice(f"{failure.name}: {failure.reason}")
            with contextlib.suppress(EOFError):
                return getpass.getpass("Password (Enter skips the file): ")
        return password

    batch = read_named(paths, unlock, terminal.progress, recall)
    for document in batch.documents:
        for warning in document.warnings:
            terminal.notice(f"{document.name}: {warning}")
    if len(batch.documents) + len(batch.failures) > 1:
        terminal.notice(batch.summary)
    return batch


def _read(args: argparse.Namespace, terminal: Terminal) -> None:
    batch = read_files([args.path], terminal, args.password)
    for failure in batch.failures:
        terminal.notice(f"{failure.name}: {failure.reason}")
    show = _outline_text if args.outline else lambda document: document.text
    if not args.path.is_dir():
        (document,) = batch.documents
        terminal.result(_to_json(document), show(document))
        if document.pages[0].number:
            pages = [page for page in document.pages if page.number]  # not a PDF's attached files
            ocr = sum(page.ocr for page in pages)
            terminal.notice(
                f"Pages: {len(pages):,}, of which {ocr:,} by OCR. "
                f"Not read: {'; '.join(document.unread) or 'nothing'}."
            )
        return
    folder = {
        "name": args.path.resolve().name,
        "documents": [_to_json(document) for document in batch.documents],
        "failures": [
            {"name": failure.name, "reason": failure.reason} for failure in batch.failures
        ],
    }
    terminal.result(folder, "\n\n".join(f"==> {d.name} <==\n{show(d)}" for d in batch.documents))


def _to_json(document: Document) -> dict[str, object]:
    return {
        "name": document.name,
        "pages": [{"page": p.number, "text": p.text, "ocr": p.ocr} for p in document.pages],
        "warnings": document.warnings,
        "unread": document.unread,
        "reader_version": document.reader_version,
        "outline": [_node_to_json(node) for node in document.outline.children],
        "tables": [
            {
                "page": t.page,
                "sheet": t.sheet,
                "caption": t.caption,
                "header": t.header,
                "rows": t.rows,
            }
            for t in document.tables
        ],
    }


def _node_to_json(node: Node) -> dict[str, object]:
    return {
        "kind": node.kind,
        "label": node.label,
        "number": node.number,
        "title": node.title,
        "page": node.page,
        "start": node.start,
        "end": node.end,
        "children": [_node_to_json(child) for child in node.children],
    }


def _outline_text(document: Document) -> str:
    """A node a line. One without a title shows its first words."""
    text, lines = document.text, []
    for depth, node in document.outline.walk():
        line = node.name
        if not node.title:
            words = text[node.start : min(node.lead_end, node.start + 200)].split()
            rest = " ".join(words[2 if node.label else 1 :])
            line += " " + textwrap.shorten(rest, 60, placeholder="…")
        page = f" (page {node.page})" if node.page and node.kind != "slide" else ""
        lines.append("  " * depth + line.strip() + page)
    return "\n".join(lines) or "No headings or clauses were found."
