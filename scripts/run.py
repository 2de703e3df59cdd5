"""Runs Earmark from a checkout, installing it first if need be: python scripts/run.py [ARGS]"""

import os
import sys

from environment import ensure_packages, ensure_system_libraries, hand_over

if __name__ == "__main__":
    arguments = sys.argv[1:]
    ensure_packages({"ocr"})
    # Only the window is worth a password prompt; the other commands run without these libraries.
    opens_window = not arguments or os.path.lexists(arguments[0])
    ensure_system_libraries(may_ask=opens_window and sys.stdin.isatty())
    hand_over("-P", "-m", "earmark", *arguments)
