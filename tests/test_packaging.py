"""A wheel holds all that the checkout runs on, and can be built with no compiler."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

ROOT = Path(__file__).parents[1]
PLACES = {"app/earmark": "earmark", "models": "earmark/models", "resources": "earmark/resources"}
KERNELS = "earmark/engine/earmark_kernels"


@pytest.fixture
def source(tmp_path):
    source = tmp_path / "source"
    junk = shutil.ignore_patterns("__pycache__", "*.egg-info", "earmark_kernels.*")
    for folder in (*PLACES, "kernels"):
        shutil.copytree(ROOT / folder, source / folder, ignore=junk)
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    return source


def backend(source, hook):
    """Calls the build backend in this environment, and gives the file that it made."""
    script = f"import setuptools.build_meta as backend; backend.{hook}('made')"
    subprocess.run([sys.executable, "-c", script], cwd=source, check=True)
    (made,) = (source / "made").iterdir()
    return made


def test_a_wheel_built_from_the_sdist_has_every_module_and_resource(source, tmp_path):
    wanted = {
        f"{package}/{file.relative_to(source / folder).as_posix()}"
        for folder, package in PLACES.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    sdist = backend(source, "build_sdist")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, sdist]
    subprocess.run(build, check=True, env={**os.environ, "PATH": ""})  # so no compiler is found
    (wheel,) = tmp_path.glob("earmark-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert wanted <= names
    (library,) = (name for name in names if name.startswith(KERNELS))
    assert Path(library).suffix in (".so", ".dylib", ".dll")
    (tag,) = parse_wheel_filename(wheel.name)[3]
    assert tag in set(sys_tags())
    assert (tag.interpreter, tag.abi) == ("py3", "none") and tag.platform != "any"


def test_kernels_that_do_not_build_leave_a_note_in_the_wheel(source):
    shutil.rmtree(source / "kernels/paths")
    for file in (source / "kernels").glob("*.c"):
        file.unlink()
    (source / "kernels/broken.c").write_text("#error This compiler is out of order.\n")
    with zipfile.ZipFile(backend(source, "build_wheel")) as archive:
        (note,) = (name for name in archive.namelist() if name.startswith(KERNELS))
        assert note == f"{KERNELS}.txt"
        assert b"out of order" in archive.read(note)
