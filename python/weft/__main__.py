"""The `weft` command."""

import signal
import sys

from weft._core import run_command


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the end.
    return run_command(["weft", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
