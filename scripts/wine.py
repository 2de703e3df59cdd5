"""Runs a Windows program under Wine, set up for Earmark: python scripts/wine.py PROGRAM [ARGS]

Build the app first, with `python packaging/build.py --windows`. PROGRAM is its installer, its
earmark.exe, or any other. What they install or store is kept in build/wine. With
--install-only in its place, this only installs Wine.
"""

import contextlib
import os
import re
import runpy
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import environment

TOOLS = {"wine": "wine", "wineserver": "wine64"}
USER = "Tëst 用户"
"""The Windows user, whose name is in the path of the installed app and of all that it stores."""

_PROJECT = runpy.run_path(str(environment.ROOT / "packaging/project.py"))
_QT: Path = _PROJECT["WINDOWS_APP"] / "_internal/packages/PySide6/Qt6Core.dll"
PYTHON: Path = _PROJECT["WINDOWS_PYTHON"] / "python.exe"
_C_RUNTIME = PYTHON.with_name("ucrtbase.dll")
_OVERRIDES = [
    "ucrtbase=n,b",  # Wine's lacks `crealf`, which NumPy calls
    # Windows does not come with these, so Wine's must not stand in for ones that the app lacks.
    "msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1,concrt140,vcomp140=n",
    "mscms=n",
    "mscoree,mshtml,winemenubuilder.exe=",  # no downloads, and no entries in the Linux menu
]
_RANDOM = """
__declspec(dllimport) unsigned char SystemFunction036(void *buffer, unsigned size);
__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long size) {
    return SystemFunction036(buffer, size);  // RtlGenRandom
}
"""
_COLOUR_PROFILES = [
    "OpenColorProfileW", "CloseColorProfile", "GetColorProfileFromHandle", "WcsCreateIccProfile",
]  # fmt: skip
# With no debugger, a program that crashes ends, and does not wait in a dialog.
_REGISTRY = r"""REGEDIT4

[HKEY_LOCAL_MACHINE\Software\Microsoft\Windows NT\CurrentVersion\AeDebug]
"Debugger"=""
"""
_PASSED_ON = ("EARMARK_", "HF_", "XAUTHORITY")
_SECONDS = 600
_IDLE_SECONDS = 120
"""After so long with no program, Wine ends by itself, in case its owner was killed."""


class Wine:
    """A Windows of its own in `folder`."""

    def __init__(self, folder: Path, display: str | None = None) -> None:
        self.drive = folder / "drive_c"
        self.profile = self.drive / "users" / USER
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),  # or Wine would link Documents to the real user's
            "USER": USER,
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(folder),
            "WINEARCH": "win64",
            "WINEDEBUG": os.environ.get("WINEDEBUG", "-all,err+module"),
            "WINEDLLOVERRIDES": ";".join(_OVERRIDES),
        }
        if display:
            self.environment["DISPLAY"] = display
        self._folder = folder

    def prepare(self) -> None:
        """Make the folder, unless that has been done."""
        if not (done := self._folder / "ready").exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            self._call("wine", "wineboot")
            self._set_up()
            done.touch()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Keep Wine up between programs, which then start sooner, and end them all afterwards."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            self._call("wineserver", f"-p{_IDLE_SECONDS}")
            self.prepare()
            yield
        finally:
            for order in ("--kill", "--wait"):
                subprocess.run(["wineserver", order], env=self.environment, timeout=_SECONDS)

    def _set_up(self) -> None:
        """Supply what Wine 8 lacks. It goes into Wine's own folder, and never into the app."""
        self._call("wine", "winecfg", "-v", "win10")
        (self.drive / "settings.reg").write_text(_REGISTRY, encoding="ascii")
        self._call("wine", "reg", "import", r"C:\settings.reg")
        self._add_library("bcryptprimitives", _RANDOM)  # for the libraries written in Rust
        # Qt needs ICU only for old text encodings, which Earmark does not ask of it.
        names = re.findall(r"\b(?:ucnv|UCNV)_\w+", _QT.read_text("latin-1"), re.ASCII)
        self._add_library("icuuc", _returning_zero(names))
        self._add_library("mscms", _returning_zero(_COLOUR_PROFILES))  # so the screen has none
        (target := self.drive / "windows/system32/ucrtbase.dll").unlink(missing_ok=True)
        shutil.copyfile(_C_RUNTIME, target)

    def _add_library(self, name: str, code: str) -> None:
        source = self._folder / f"{name}.c"
        source.write_text(f"{code}int DllMainCRTStartup(void) {{ return 1; }}\n", encoding="ascii")
        command = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-O2"]
        command += ["-s", "-shared", "-nostdlib", "-ffreestanding", str(source), "-ladvapi32"]
        library = self.drive / f"windows/system32/{name}.dll"
        subprocess.run([*command, "-o", str(library)], check=True, timeout=_SECONDS)

    def _call(self, *command: str) -> None:
        # Not a pipe, which the services that it starts would hold open.
        with (log := self._folder / "wine.log").open("ab") as output:
            done = subprocess.run(
                command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=_SECONDS,
            )
        if done.returncode:
            said = log.read_text(encoding="utf-8", errors="replace")
            raise RuntimeError(f"`{' '.join(command)}` ended with {done.returncode}.\n{said}")


def _returning_zero(functions: list[str]) -> str:
    stub = "__declspec(dllexport) long long {}(void) {{ return 0; }}\n"
    return "".join(map(stub.format, sorted(set(functions))))


def main() -> int:
    if sys.platform != "linux" or sys.argv[1:2] in ([], ["-h"], ["--help"]):
        sys.exit(__doc__)
    installing = sys.argv[1] == "--install-only"
    if not installing and not (_QT.exists() and _C_RUNTIME.exists()):
        sys.exit("Build the Windows app first: python packaging/build.py --windows")
    if any(stat.S_ISREG(os.fstat(stream).st_mode) for stream in range(3)) and not installing:
        sys.exit("Under Wine, Python cannot use a file as a standard stream. Pipe it through cat.")
    environment.ensure_packages({"bundle"})
    if Path(sys.prefix).resolve() != environment.FOLDER.resolve():
        environment.hand_over(__file__, *sys.argv[1:])
    environment.ensure_tools(TOOLS, may_ask=sys.stdin.isatty())
    if not all(map(shutil.which, TOOLS)):
        return 1  # the packages have just been named
    if installing:
        return 0
    wine = Wine(environment.ROOT / "build/wine", os.environ.get("DISPLAY"))
    wine.environment |= {k: v for k, v in os.environ.items() if k.startswith(_PASSED_ON)}
    wine.prepare()
    return subprocess.call(["wine", *sys.argv[1:]], env=wine.environment)


if __name__ == "__main__":
    sys.exit(main())
