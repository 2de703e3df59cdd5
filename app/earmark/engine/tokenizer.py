"""Text to tokens and back, such that nobody's text can become a control token."""

import functools
import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import tokenizers
from tokenizers.decoders import DecodeStream

from earmark.engine.messages import Generated, Piece, ReplyTokens, TemplateText


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "tokenizer.json"
        source = self.file.read_bytes()
        self.fingerprint = hashlib.sha256(source).hexdigest()
        # The vocabulary is left as raw bytes: parsing a large one here would take a second.
        spec = msgspec.json.decode(source, type=dict[str, msgspec.Raw])
        # Some tokenizers add runs of spaces as tokens. Those are text; any other added token
        # (<think>, <tool_call>) steers the model, whether or not it is marked as special.
        added = json.loads(bytes(spec.get("added_tokens", b"null"))) or []
        self._control = {t["content"]: t["id"] for t in added if t["content"].strip()}
        self._special = {t["id"] for t in added if t["special"]}
        longest_first = sorted(self._control, key=len, reverse=True)
        self._control_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        # With every control token marked special, one switch turns them all into plain text.
        added = [t | {"special": t["content"] in self._control} for t in added]
        changed = {**spec, "added_tokens": added, "truncation": None, "padding": None}
        self._inner = tokenizers.Tokenizer.from_buffer(msgspec.json.encode(changed))
        self._inner.encode_special_tokens = True
        self._plain = functools.lru_cache(maxsize=4096)(self._encode_plain)

    def encode(self, pieces: Sequence[Piece]) -> list[int]:
        """Text between two control tokens is encoded as one run, as the model saw in training."""
        tokens: list[int] = []
        run = ""
        for part in (part for piece in pieces for part in self._split(piece)):
            if isinstance(part, str):
                run += part
            else:
                tokens += self._plain(run)
                tokens += part
                run = ""
        return [*tokens, *self._plain(run)]

    def turn_tokens(self, glue: str) -> set[int]:
        """The special tokens with which a template marks turns."""
        thinking = {self._control.get(tag) for tag in ("<think>", "</think>")}
        return self._special.intersection(self.encode([TemplateText(glue)])) - thinking

    def speller(self) -> "Speller":
        return Speller(self._inner)

    def _split(self, piece: Piece) -> list[str | Sequence[int]]:
        if isinstance(piece, TemplateText):
            parts = self._control_pattern.split(piece.text)
            return [[self._control[part]] if i % 2 else part for i, part in enumerate(parts)]
        if isinstance(piece, ReplyTokens):
            return [self._answer(piece.tokens) if piece.without_thinking else piece.tokens]
        return [piece]

    def _answer(self, tokens: tuple[int, ...]) -> tuple[int, ...]:
        start = 0
        if (closing := self._control.get("</think>")) in tokens:
            start = tokens.index(closing) + 1
        else:  # the tag is spelled out in ordinary tokens
            speller, text = self.speller(), ""
            while start < len(tokens) and "</think>" not in text:
                words = speller.add(tokens[start])
                text, start = text + (words.text if words else ""), start + 1
        while start < len(tokens) and not self._inner.decode([tokens[start]]).strip():
            start += 1
        return tokens[start:]

    def _encode_plain(self, text: str) -> tuple[int, ...]:
        return tuple(self._inner.encode(text, add_special_tokens=False).ids) if text else ()


class Speller:
    """Turns a reply's tokens into text, holding back those that end inside a character."""

    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._stream = DecodeStream(skip_special_tokens=False)
        self._held: list[int] = []

    def add(self, token: int) -> Generated | None:
        self._held.append(token)
        text = self._stream.step(self._tokenizer, token)
        if text is None:
            return None
        words = Generated(text, tuple(self._held))
        self._held.clear()
        return words
