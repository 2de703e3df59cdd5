"""How far a converted model's predictions are from its checkpoint's. docs/models.md has results.

python -m benchmarks.divergence reference CHECKPOINT TEXT OUT.npz [--depth 6000 --positions 128]
python -m benchmarks.divergence measure MODEL_FOLDER REFERENCE.npz...

`reference` saves transformers' fp32 logits. It holds one layer in fp32 at a time, and goes on
from the last finished layer if it was stopped. `measure` compares Earmark's runtime with them.
"""

import argparse
import importlib
import io
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from earmark import graph_names
from earmark.engine import kernels
from earmark.engine.runtime import OnnxRuntime
from earmark.engine.sampling import Floats
from earmark.library.rewrite.prepare import prepare
from earmark.paths import write_atomically

_SLICE, _KEPT_SLICE = 256, 64


def save_reference(checkpoint: Path, text: Path, out: Path, depth: int, positions: int) -> None:
    """The logits that follow each of `positions` tokens, after the text's first `depth`."""
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    tokens = tokenizer.encode(text.read_text("utf-8")).ids[: depth + positions]
    if len(tokens) < depth + positions:
        raise SystemExit(f"{text} has only {len(tokens):,} tokens.")
    unfinished = out.with_suffix(".unfinished")
    saved = dict(np.load(unfinished)) if unfinished.exists() else {}
    if saved and (str(saved["checkpoint"]), saved["tokens"].tolist()) != (checkpoint.name, tokens):
        raise SystemExit(f"{unfinished} is of another model or text. Delete it.")
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype="auto")

    def in_fp32(index: int, layer: Any) -> None:
        forward = layer.forward

        def run(hidden: Any, **arguments: Any) -> Any:
            if saved and index <= saved["layer"]:
                return torch.from_numpy(saved["hidden"])
            layer.float()
            hidden = forward(hidden, **arguments)
            layer.to("meta")
            _save(unfinished, checkpoint=checkpoint.name, tokens=tokens, layer=index, hidden=hidden)
            print(f"layer {index + 1} of {len(model.model.layers)}", flush=True)
            return hidden

        layer.forward = run

    for index, layer in enumerate(model.model.layers):
        in_fp32(index, layer)
    for part in (model.model.embed_tokens, model.model.norm, model.lm_head):
        part.float()
    with torch.no_grad():
        logits = model(torch.tensor([tokens]), use_cache=False, logits_to_keep=positions).logits
    _save(out, tokens=tokens, logits=logits[0])
    unfinished.unlink()


def _save(path: Path, **arrays: Any) -> None:
    content = io.BytesIO()
    np.savez(content, **arrays)
    write_atomically(path, content.getvalue())


def measure(folder: Path, references: list[Path], threads: int | None) -> None:
    """The mean KL divergence from each reference, and how often the top token is the same."""
    if not graph_names.is_prepared(folder):
        prepare(folder)
    choice = kernels.for_model(folder)
    print(choice.reason)
    runtime = OnnxRuntime(folder, threads, prepared=True, kernels=choice.used)
    for path in references:
        with np.load(path) as reference:
            tokens, expected = reference["tokens"].tolist(), reference["logits"]
        depth = len(tokens) - len(expected)
        logits = _logits(runtime, tokens, depth)
        each = np.array([_divergence(*pair) for pair in zip(expected, logits, strict=True)])
        same = (logits.argmax(axis=1) == expected.argmax(axis=1)).mean()
        print(
            f"{folder.name}, {len(each)} positions from {depth:,}: KL {each.mean():.4f} "
            f"± {each.std() / len(each) ** 0.5:.4f}, same top token {same:.1%}",
            flush=True,
        )


def _logits(runtime: OnnxRuntime, tokens: list[int], depth: int) -> Floats:
    runtime.start(len(tokens) + _SLICE - len(tokens) % _SLICE)
    for start in range(0, depth, _SLICE):
        runtime.append(tokens[start : min(depth, start + _SLICE)])
    rows = []
    for start in range(depth, len(tokens), _KEPT_SLICE):
        piece = tokens[start : start + _KEPT_SLICE]
        runtime.check(piece)
        rows += [runtime.logits(back).copy() for back in reversed(range(len(piece)))]
    return np.stack(rows)


def _divergence(expected: Floats, logits: Floats) -> float:
    p, q = (x - x.max() for x in (expected.astype(float), logits.astype(float)))
    p, q = (x - np.log(np.exp(x).sum()) for x in (p, q))
    return float(np.exp(p) @ (p - q))


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare a converted model with transformers.")
    commands = parser.add_subparsers(dest="command", required=True)
    of_reference = commands.add_parser("reference", help=save_reference.__doc__)
    for name in ("checkpoint", "text", "out"):
        of_reference.add_argument(name, type=Path)
    of_reference.add_argument("--depth", type=int, default=16)
    of_reference.add_argument("--positions", type=int, default=512)
    of_measure = commands.add_parser("measure", help=measure.__doc__)
    of_measure.add_argument("folder", type=Path)
    of_measure.add_argument("references", type=Path, nargs="+")
    of_measure.add_argument("--threads", type=int)
    given = parser.parse_args()
    if given.command == "reference":
        save_reference(given.checkpoint, given.text, given.out, given.depth, given.positions)
    else:
        measure(given.folder, given.references, given.threads)


if __name__ == "__main__":
    main()
