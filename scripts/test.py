"""Runs the tests, installing what they need first: python scripts/test.py [PYTEST ARGS]"""

import os
import sys

from environment import ROOT, ensure_packages, ensure_system_libraries, hand_over

if __name__ == "__main__":
    ensure_packages({"dev", "ocr"})
    ensure_system_libraries(may_ask=sys.stdin.isatty())
    os.chdir(ROOT)
    hand_over("-m", "pytest", *sys.argv[1:])
