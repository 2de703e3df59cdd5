"""Loads Earmark's own CPU operators, and says whether a model runs on them, or why not."""

import ctypes
import itertools
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from earmark import graph_names
from earmark.errors import EarmarkError
from earmark.paths import write_atomically

VARIABLE = "EARMARK_KERNELS"
_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
LIBRARY = Path(__file__).resolve().with_name(f"earmark_kernels{_SUFFIX}")
_REFERENCE = "reference"
_PATHS = ("avx512-vnni", "avx-vnni", "avx512", "avx2", "neon-dot", _REFERENCE)
"""The library has its inner loops once for each of these instruction sets."""


@dataclass(frozen=True)
class Choice:
    """`used` is an instruction set, or None where the runtime's own operators run."""

    used: str | None
    reason: str
    identity: str = ""
    """Changes whenever the kernels' rounding could."""
    surprising: bool = False
    """Whether they are unused through a fault, of which the user must be told."""


def for_computer() -> Choice:
    """Raises if EARMARK_KERNELS asks for what cannot be had."""
    wanted = os.environ.get(VARIABLE, "").strip().lower() or "auto"
    if wanted not in ("auto", "off", *_PATHS):
        raise EarmarkError(
            f"{VARIABLE} is {os.environ[VARIABLE]!r}, which Earmark does not know. "
            f"Unset it, or use one of: auto, off, {', '.join(_PATHS)}."
        )
    if wanted == "off":
        return unused(f"{VARIABLE} is off")
    try:
        library = _load(LIBRARY)
    except (OSError, AttributeError) as error:
        return unused(_why_not_loaded(error), surprising=True)
    found = itertools.takewhile(bool, map(library.earmark_path_name, itertools.count()))
    offered = [name.decode() for name in found]
    if wanted == "auto" and offered[0] == _REFERENCE:
        return unused("this processor has neither AVX2 nor NEON's dot product", surprising=True)
    if wanted not in ("auto", *offered):
        raise EarmarkError(
            f"{VARIABLE} is {wanted}, which this processor lacks. "
            f"Unset it, or use one of: auto, off, {', '.join(offered)}."
        )
    used = offered[0] if wanted == "auto" else wanted
    why = "the fastest that this processor has" if wanted == "auto" else f"as {VARIABLE} asks"
    identity = f"{library.earmark_build_id().decode()} {used}"
    return Choice(used, f"Earmark's kernels run with {used}, {why}.", identity)


def for_model(folder: Path) -> Choice:
    choice, obstacle = for_computer(), graph_names.obstacle(folder, graph_names.KERNELS)
    return unused(obstacle) if obstacle else choice


def unused(because: str, *, surprising: bool = False) -> Choice:
    reason = (
        f"Earmark's kernels are not used, because {because}. "
        "The runtime's own operators run instead, which are slower and need more memory."
    )
    return Choice(None, reason, surprising=surprising)


def select(library: Path, used: str) -> None:
    """Choose the instruction set for this process. The runtime opens the same loaded library."""
    if not _load(library).earmark_use_path(used.encode()):
        raise RuntimeError(f"the library refused {used}")


def copy_into(folder: Path) -> Path:
    """The library, in a model's folder. A file of that name is trusted only if it is the same."""
    content = LIBRARY.read_bytes()
    # Windows cannot replace a library that is loaded, so each build has a name of its own.
    copy = folder / f"{LIBRARY.stem}-{_load(LIBRARY).earmark_build_id().decode()}{_SUFFIX}"
    if not copy.is_file() or copy.read_bytes() != content:
        write_atomically(copy, content)
    return copy


def _load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    library.earmark_path_name.restype = library.earmark_build_id.restype = ctypes.c_char_p
    return library


def _why_not_loaded(error: Exception) -> str:
    if LIBRARY.exists():
        return f"their library does not load ({error})"
    if (note := LIBRARY.with_suffix(".txt")).exists():
        cause = " ".join(note.read_text(encoding="utf-8", errors="replace").split())
        return f"their library could not be built when Earmark was installed ({cause.rstrip('.')})"
    return f"their library, {LIBRARY}, is missing; installing Earmark again builds it"
