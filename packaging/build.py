"""Builds the app that needs no Python, and this system's installer, in dist/.

python packaging/build.py [--fast] [--with PLUGIN]
"""

import argparse
import os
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


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds the app and its installer in dist/.")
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
    environment.ensure_packages({"bundle", *extras})
    if Path(sys.prefix).resolve() != environment.FOLDER.resolve():
        environment.hand_over(__file__, *sys.argv[1:])
    may_ask = sys.stdin.isatty()
    environment.ensure_system_libraries(may_ask=may_ask)
    environment.ensure_tools(_LINUX_TOOLS, may_ask=may_ask)
    if args.install_only:
        return
    try:
        _freeze(extras)
        for made in _wrap(fast=args.fast):
            print(f"{made}  {made.stat().st_size / 1e6:.0f} MB")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{Path(error.cmd[0]).name} failed, and says why above.")


def _freeze(extras: list[str]) -> None:
    from project import DIST, HERE, WORK

    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN"]
    command += ["--workpath", str(WORK), "--distpath", str(DIST), str(HERE / "earmark.spec")]
    print("Freezing Earmark. This takes a minute or two.", file=sys.stderr, flush=True)
    # PyInstaller imports packages to look inside them, the runtime among them.
    quiet = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([*command, "--", *extras], check=True, env=quiet, cwd=HERE)


def _wrap(*, fast: bool) -> list[Path]:
    import linux
    import macos
    import windows

    recipes = {"win32": windows.wrap, "darwin": macos.wrap}
    return recipes.get(sys.platform, linux.wrap)(fast=fast)


if __name__ == "__main__":
    main()
