"""Which processor this is, and how many of its cores to use."""

import functools
import importlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import psutil


@functools.cache
def name() -> str:
    if sys.platform == "darwin":
        return _sysctl("machdep.cpu.brand_string")
    return _cpuinfo("model name") or platform.processor() or platform.machine()


def features() -> str:
    """All that can change which instructions the runtime picks, and so how it rounds.

    NumPy does not know every extension. So the name is included, and on Linux the system's list.
    """
    known = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    present = sorted(feature for feature, found in known.items() if found)
    return " ".join([platform.machine(), name(), *present, _cpuinfo("flags|Features")])


def cores() -> int:
    """Every physical core that this process may use. The runtime's default is half as many."""
    if sys.platform == "darwin":  # the efficiency cores would hold up the others
        return int(_sysctl("hw.perflevel0.physicalcpu"))
    physical = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(physical, len(os.sched_getaffinity(0))) if sys.platform == "linux" else physical


def _cpuinfo(field: str) -> str:
    text = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    match = re.search(rf"^(?:{field})\s*: (.*)", text, re.MULTILINE)
    return match[1] if match else ""


def _sysctl(key: str) -> str:
    return subprocess.check_output(["/usr/sbin/sysctl", "-n", key], text=True).strip()
