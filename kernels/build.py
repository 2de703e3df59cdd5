"""Builds the kernels with the C compiler in `ziglang`: python kernels/build.py [TARGET FILE]

With no arguments, it builds them for this computer, into the checkout's package.
"""

import hashlib
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
NAME = "earmark_kernels"
CHECKOUT_PACKAGE = FOLDER.parent / "app/earmark/engine"
SUFFIXES = {"linux-gnu.2.28": ".so", "macos.14.0": ".dylib", "windows-gnu": ".dll"}
TARGETS = {  # each with its wheel's platform tag
    "x86_64-linux-gnu.2.28": "manylinux_2_28_x86_64",
    "aarch64-linux-gnu.2.28": "manylinux_2_28_aarch64",
    "x86_64-macos.14.0": "macosx_14_0_x86_64",
    "aarch64-macos.14.0": "macosx_14_0_arm64",
    "x86_64-windows-gnu": "win_amd64",
    "aarch64-windows-gnu": "win_arm64",
}
ZIG = [sys.executable, "-m", "ziglang"]
FLAGS = [
    "-std=gnu11",
    "-O2",
    "-mcpu=baseline",  # each path turns on its own instructions
    "-ffp-contract=off",  # every path must round alike
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-Wall",
    "-Wno-psabi",  # wide vectors are passed only within one file
]
_LIBRARY_FLAGS = ["-shared", "-s", "-ffreestanding", "-fno-stack-protector", "-fvisibility=hidden"]


class BuildError(Exception):
    """The message says why there is no library."""


def sources() -> list[Path]:
    return sorted(FOLDER.rglob("*.c"))


def build_id() -> str:
    """The same for every target, since all of them round alike."""
    digest = hashlib.sha256(" ".join(FLAGS + _LIBRARY_FLAGS).encode())
    for path in sorted(FOLDER.rglob("*.[ch]"), key=Path.as_posix):
        digest.update(path.read_text("utf-8").encode())  # as text, whatever git did to line ends
    return digest.hexdigest()[:16]


def native_target() -> str | None:
    """Python's own platform decides, since Python may be running under emulation."""
    platform = sysconfig.get_platform()
    if platform.endswith("universal2"):
        platform += "-arm64"  # the runtime has no wheel for Intel Macs
    cpus = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
    cpu = cpus.get(platform.rpartition("-")[2])
    system = next((name for name in SUFFIXES if name.startswith(platform[:3])), None)
    return f"{cpu}-{system}" if cpu and system else None


def compile_c(target: str, arguments: Sequence[str | Path]) -> None:
    command = [*ZIG, "cc", "-target", target, *FLAGS, f'-DBUILD_ID="{build_id()}"', *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise BuildError(done.stderr.strip() or f"The compiler ended with {done.returncode}.")
    sys.stderr.write(done.stderr)


def build(target: str, library: Path) -> None:
    """Replaces the file in one step, so a process that has the old one loaded is not disturbed."""
    # Without a C library there is nothing else to compile. macOS insists on its own.
    linking = [] if "macos" in target else ["-nostdlib"]
    if target == "aarch64-windows-gnu":
        linking.append("-lkernel32")
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        built = Path(folder, library.name)
        compile_c(target, [*_LIBRARY_FLAGS, *linking, *sources(), "-o", built])
        built.replace(library)


def install(folder: Path) -> Path:
    """Puts this computer's library in `folder`, or else a note of why not, and returns that file.

    A library that was built from the same sources is kept.
    """
    note = folder / f"{NAME}.txt"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if not (target := native_target()):
            raise BuildError(f"There are no kernels for the platform {sysconfig.get_platform()}.")
        library = folder / (NAME + SUFFIXES[target.partition("-")[2]])
        if not (library.exists() and build_id().encode() in library.read_bytes()):
            build(target, library)
    except BuildError as error:
        for suffix in SUFFIXES.values():
            (folder / (NAME + suffix)).unlink(missing_ok=True)
        note.write_text(f"{error}\n", "utf-8")
        print(
            f"Earmark's CPU kernels were not built, so it will be slower.\n{error}", file=sys.stderr
        )
        return note
    note.unlink(missing_ok=True)
    return library


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            sys.exit(install(CHECKOUT_PACKAGE).suffix == ".txt")
        case [target, file] if target in TARGETS:
            build(target, Path(file))
        case _:
            sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
