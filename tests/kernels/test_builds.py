"""The library's exports, its other targets, and its C under sanitisers and emulation."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tests.kernels.operators import builder, library, library_file, paths

HOST = Path(__file__).with_name("host.c")
X86, ARM = "x86_64-linux-gnu.2.28", "aarch64-linux-gnu.2.28"
ARM_LIBRARIES = "/usr/aarch64-linux-gnu"
on_x86_linux = pytest.mark.skipif(
    sys.platform != "linux" or platform.machine() != "x86_64", reason="needs Linux on x86-64"
)


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}, which scripts/test.py installs")


def hashes(*command):
    """Runs host.c, and gives each path that it found with the hash of its results."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return dict(line.split() for line in done.stdout.splitlines())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("builds")


@pytest.fixture(scope="module")
def built(folder):
    def build(target):
        if not (file := folder / f"{target}.so").exists():
            builder.build(target, file)
        return file

    return build


@pytest.fixture(scope="module")
def x86_host(folder):
    builder.compile_c(X86, [HOST, library_file(), "-o", folder / "x86-host"])
    return folder / "x86-host"


@pytest.fixture(scope="module")
def reference(x86_host):
    return hashes(x86_host)["reference"]


def test_the_library_names_its_paths_and_its_build():
    assert paths()[-1] == b"reference"
    assert library().earmark_path_name(-1) is None
    assert not library().earmark_use_path(b"avx")
    assert not library().earmark_use_path(None)
    assert library().earmark_current_path() == paths()[0]
    assert library().earmark_build_id().decode() == builder.build_id()


@pytest.mark.parametrize("target", [t for t in builder.TARGETS if t != builder.native_target()])
def test_it_builds_for_every_other_target_with_no_warning(built, target, capsys):
    content = built(target).read_bytes()
    assert b"RegisterCustomOps" in content
    assert (b"neon-dot" if target.startswith("aarch64") else b"avx512-vnni") in content
    assert capsys.readouterr().err == ""


@on_x86_linux
def test_the_sanitisers_find_nothing_on_any_path(folder, reference):
    # zig has no runtime for the address sanitiser, and drops that flag unless it goes straight to
    # the compiler within. GCC's runtime serves.
    gcc, objects = tool("gcc"), []
    checks = ["-O1", "-fPIC", "-DUNROLL=", "-Xclang", "-fsanitize=address", "-fsanitize=undefined"]
    checks += ["-fno-sanitize=function", "-fno-sanitize-trap=all", "-fno-sanitize-recover=all"]
    for source in (HOST, *builder.sources()):
        if source.name != "freestanding.c":
            objects.append(folder / f"{source.stem}.o")
            builder.compile_c(X86, [*checks, "-c", source, "-o", objects[-1]])
    program = folder / "sanitised"
    subprocess.run([gcc, "-fsanitize=address,undefined", *objects, "-o", program], check=True)
    assert b"__asan_report_load" in program.read_bytes()
    assert hashes(program) == {path.decode(): reference for path in paths()}


@on_x86_linux
@pytest.mark.parametrize(
    ("cpu", "found"), [("Haswell", ["avx2"]), ("Haswell,-xsave", []), ("Nehalem", [])]
)
def test_an_older_x86_processor_gets_only_what_it_can_run(x86_host, reference, cpu, found):
    results = hashes(tool("qemu-x86_64"), "-cpu", cpu, x86_host)
    assert results == dict.fromkeys([*found, "reference"], reference)


@on_x86_linux
def test_avx_vnni_gives_the_same_bits_with_a_stand_in_for_its_instruction(folder, reference):
    sources = [source for source in builder.sources() if source.name != "avx2.c"]
    stand_in, library = HOST.with_name("avx_vnni_stand_in.c"), folder / "stand-in.so"
    flags = ["-shared", "-nostdlib", "-ffreestanding", "-DUNROLL=", "-O1"]
    builder.compile_c(X86, [*flags, stand_in, *sources, "-o", library])
    builder.compile_c(X86, [HOST, library, "-o", folder / "stand-in"])
    results = hashes(tool("qemu-x86_64"), "-cpu", "Haswell", folder / "stand-in")
    assert results == {"avx-vnni": reference, "reference": reference}


@on_x86_linux
@pytest.mark.parametrize(("cpu", "found"), [("neoverse-n1", ["neon-dot"]), ("cortex-a72", [])])
def test_arm_gives_the_same_bits_as_x86(folder, built, reference, cpu, found):
    qemu = tool("qemu-aarch64")
    if not Path(ARM_LIBRARIES).exists():
        pytest.skip("needs libc6-arm64-cross, which scripts/test.py installs")
    builder.compile_c(ARM, [HOST, built(ARM), "-o", folder / "arm-host"])
    results = hashes(qemu, "-L", ARM_LIBRARIES, "-cpu", cpu, folder / "arm-host")
    assert results == dict.fromkeys([*found, "reference"], reference)
