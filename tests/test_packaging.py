"""A wheel holds all that the checkout runs on."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PLACES = {"app/earmark": "earmark", "models": "earmark/models", "resources": "earmark/resources"}


def test_a_wheel_has_every_module_and_resource(tmp_path):
    source, junk = tmp_path / "source", shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in PLACES:
        shutil.copytree(ROOT / folder, source / folder, ignore=junk)
    wanted = {
        f"{package}/{file.relative_to(source / folder).as_posix()}"
        for folder, package in PLACES.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, source]
    subprocess.run(build, check=True)
    (wheel,) = tmp_path.glob("earmark-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert wanted <= set(archive.namelist())
