"""Builds the app that needs no Python, and this system's installer, in dist/.

python packaging/build.py [--windows] [--fast] [--with PLUGIN]
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "scripts"))

import environment

# The package's dependencies are worked out from the libraries, so each must be here.
_LINUX_TOOLS = {
    "objdump": "binutils",
    "dpkg-shlibdeps": "dpkg-dev",
    "gssapi_krb5": "libgssapi-krb5-2",
    "wayland-client": "libwayland-client0",
    "wayland-cursor": "libwayland-cursor0",
}
_WINDOWS_TOOLS = {"makensis": "nsis"}


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds the app and its installer in dist/.")
    parser.add_argument(
        "--windows",
        action="store_true",
        default=sys.platform == "win32",
        help="build for Windows, whichever system this is",
    )
    parser.add_argument("--fast", action="store_true", help="compress less, for a trial")
    parser.add_argument(
        "--with",
        action="append",
        default=[],
        choices=["openvino", "qnn", "webgpu"],
        dest="plugins",
        help="add a provider for GPUs or NPUs; may be repeated",
    )
    parser.add_argument("--install-only", action="store_true", help="stop once the tools are here")
    args = parser.parse_args()
    extras = ["ocr", *args.plugins]
    if args.windows and not shutil.which("micromamba"):
        sys.exit(
            "The Windows app's Python comes from conda-forge, through micromamba, which is not "
            "installed. Install micromamba, put it on the PATH, and run this again."
        )
    environment.ensure_packages({"bundle"} if args.windows else {"bundle", *extras})
    if Path(sys.prefix).resolve() != environment.FOLDER.resolve():
        environment.hand_over(__file__, *sys.argv[1:])
    may_ask = sys.stdin.isatty()
    environment.ensure_system_libraries(may_ask=may_ask)
    environment.ensure_tools(_WINDOWS_TOOLS if args.windows else _LINUX_TOOLS, may_ask=may_ask)
    if args.install_only:
        return
    try:
        build = _for_windows if args.windows else _for_this_system
        for made in build(extras, fast=args.fast):
            print(f"{made}  {made.stat().st_size / 1e6:.0f} MB")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{Path(error.cmd[0]).name} failed, and says why above.")


def _for_windows(extras: list[str], *, fast: bool) -> list[Path]:
    import windows
    import windows_app

    print("Building Earmark for Windows. This takes a few minutes.", file=sys.stderr, flush=True)
    windows_app.assemble(extras, fast=fast)
    return windows.wrap(fast=fast)


def _for_this_system(extras: list[str], *, fast: bool) -> list[Path]:
    import linux
    import macos
    from project import DIST, HERE, WORK

    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN"]
    command += ["--workpath", str(WORK), "--distpath", str(DIST), str(HERE / "earmark.spec")]
    print("Freezing Earmark. This takes a minute or two.", file=sys.stderr, flush=True)
    # PyInstaller imports packages to look inside them, the runtime among them.
    quiet = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([*command, "--", *extras], check=True, env=quiet, cwd=HERE)
    return (macos.wrap if sys.platform == "darwin" else linux.wrap)(fast=fast)


if __name__ == "__main__":
    main()
