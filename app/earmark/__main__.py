"""The program's start, which loads only the part that is wanted."""

import sys


def main() -> int:
    from earmark.processes import CHILD_FLAG, run_child

    if sys.argv[1:2] == [CHILD_FLAG]:
        run_child(*sys.argv[2:])

    from earmark.cli.main import main as run_command

    return run_command()


if __name__ == "__main__":
    sys.exit(main())
