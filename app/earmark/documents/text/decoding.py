"""Finds the encoding of plain text."""

import codecs
import re
from dataclasses import dataclass

from earmark.documents import limits
from earmark.documents.source import TOO_MUCH_TEXT, Unreadable

_BINARY = "The file is not a document that Earmark can read: save it as PDF, .docx or plain text."
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
# Files carry the name of the narrow encoding, but Windows writes the wider one.
_WIDER = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "big5": "cp950",
    "tis-620": "cp874",
}
_SAMPLE = 65_536
_CONTROLS = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_TERMINAL_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")
_HIGH_STRETCH = re.compile(rb"[\x80-\xff][^\r\n]{0,2000}")
_EAST_ASIAN = re.compile("[\t-~\u2010-\u2027\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]+")
_WESTERN = re.compile("[ -~\t\r\n\x0c\xa0À-ÏÑ-ÜßÆà-ïñ-üœŒ€£§°©®™«»‘’‚“”„–—…•·¡¿²µ½¼±ºª÷×´]*")
_NOT_WESTERN = re.compile(r"[À-ÿ]{3}|[a-z][À-Ü€£§°©«¡¿²µ½¼±ºª‚„•][a-z]|[‚„][À-ÿ]{2}")


@dataclass(frozen=True)
class Decoded:
    text: str
    """With "\\n" for every line end."""
    warnings: tuple[str, ...] = ()


def decode(data: bytes, declared: str | None = None) -> Decoded:
    """`declared` is what a header claims. Headers are often wrong, so the bytes come first."""
    encoding, guessed = _choose(data, declared)
    warnings = []
    if guessed:
        warnings.append(
            f"The encoding was guessed as {encoding}: if letters look wrong, save it as UTF-8."
        )
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode(encoding, "replace")
        warnings.append(f"Some bytes are not valid {encoding}, and are shown as \ufffd.")
    text = text.removeprefix("\ufeff").rstrip("\x00\x1a")
    sample = text[:_SAMPLE]
    if len(_CONTROLS.findall(sample)) > len(sample) / 50 + 1:
        raise Unreadable(_BINARY)
    if len(text) > limits.CHARACTERS:
        raise Unreadable(TOO_MUCH_TEXT)
    if data and not text and not any(data == mark for mark, _ in _MARKS):
        raise Unreadable(_BINARY)
    text = _TERMINAL_COLOURS.sub("", text)
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), tuple(warnings))


def peek(data: bytes) -> str:
    """The start of a file, decoded just well enough to look for markup."""
    head = data[:8192]
    return head.decode(_unicode_form(head) or "latin-1", "ignore").removeprefix("\ufeff")


def _choose(data: bytes, declared: str | None) -> tuple[str, bool]:
    """The encoding, and whether it is a guess that the user should hear of."""
    if form := _unicode_form(data):
        return form, False
    if _CONTROLS.search(data[:_SAMPLE].decode("latin-1")) and (form := _east_asian_utf16(data)):
        return form, False
    if data.isascii() and b"\x1b$" in data and _fits(data, "iso2022_jp_ext"):
        return "iso2022_jp_ext", False
    if b"\x00" not in data[:_SAMPLE] and _is_utf8(data):
        return "utf-8", False
    if (known := _widen(declared)) and not known.startswith("utf") and _fits(data, known):
        return known, False
    return _detect(data)


def _unicode_form(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:_SAMPLE].rstrip(b"\x00") + b"\x00"
    if len(head) < 4 or b"\x00" not in head[:-1]:
        return None
    lanes = [head[lane::4].count(0) / len(head[lane::4]) for lane in range(4)]
    if min(lanes[2:]) > 0.9 and lanes[0] < 0.1:
        return "utf-32-le"
    if min(lanes[:2]) > 0.9 and lanes[3] < 0.1:
        return "utf-32-be"
    # Spaces and line ends put a NUL on the same side in every script.
    even, odd = lanes[0] + lanes[2], lanes[1] + lanes[3]
    if max(even, odd) > 0.15 and min(even, odd) < max(even, odd) / 5:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _east_asian_utf16(data: bytes) -> str | None:
    """Chinese and Japanese have too few spaces for the NULs to show UTF-16."""
    for encoding in ("utf-16-le", "utf-16-be"):
        text = data[:_SAMPLE].decode(encoding, "replace")
        if _EAST_ASIAN.fullmatch(text) and re.search("[、。，]", text):
            return encoding
    return None


def _is_utf8(data: bytes) -> bool:
    """True also where a few bytes are damaged, which must not turn every accent into rubbish."""
    if _fits(data, "utf-8"):
        return True
    text = data.decode("utf-8", "replace")
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    return good >= 3 * bad


def _detect(data: bytes) -> tuple[str, bool]:
    # Detectors are at their worst on a few accents in English, which is the commonest case.
    sample = _evidence(data)
    western = sample.decode("cp1252", "replace")
    if _WESTERN.fullmatch(western) and not _NOT_WESTERN.search(western):
        plausible = len(sample) < 200 or len(re.findall(rb"[\x80-\xff]", sample)) < 8
        if plausible:
            return "cp1252", False

    import chardet

    for guess in chardet.detect_all(sample, ignore_threshold=True)[:5]:
        encoding = _widen(guess["encoding"])
        if encoding is None:
            break
        if _fits(data, encoding):
            return encoding, guess["confidence"] < 0.5 and encoding != "cp1252"
    if _is_utf8(data):
        return "utf-8", False
    if encoding := _widen(chardet.detect(sample)["encoding"]):
        return encoding, True
    raise Unreadable(_BINARY)


def _evidence(data: bytes) -> bytes:
    """The stretch that tells encodings apart, which may come after a long run of ASCII."""
    first = _HIGH_STRETCH.search(data)
    start = 0 if first is None or first.start() < _SAMPLE // 4 else first.start() - 200
    sample = data[start : start + _SAMPLE]
    if start + _SAMPLE < len(data) and b"\n" in sample[_SAMPLE // 2 :]:
        return sample[: sample.rindex(b"\n")]  # not in the middle of a character
    return sample


def _widen(label: str | None) -> str | None:
    try:
        name = codecs.lookup(label or "").name
    except (LookupError, ValueError):
        return None
    return None if "escape" in name or name in ("idna", "punycode") else _WIDER.get(name, name)


def _fits(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except (UnicodeError, LookupError):
        return False
    return True
