"""Adds the CPU kernels to the build. Everything else is in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

kernels = runpy.run_path("kernels/build.py")


class BuildWithKernels(build_py):
    def run(self) -> None:
        super().run()
        package = Path("app" if self.editable_mode else self.build_lib, "earmark")
        kernels["install"](package / "engine")


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    """The library is tied to a system and a processor, but it does not use Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return (
            "py3",
            "none",
            kernels["TARGETS"].get(kernels["native_target"](), super().get_tag()[2]),
        )


setup(
    distclass=PlatformDistribution,
    cmdclass={"build_py": BuildWithKernels, "bdist_wheel": WheelForAnyPython},
)
