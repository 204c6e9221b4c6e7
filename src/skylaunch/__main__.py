"""Where the command begins."""

import gc
import sys


def main() -> None:
    from . import head_start

    gc.set_threshold(100_000)  # loading makes many objects and no garbage
    head_start.begin(sys.argv[1:])
    from .command import main as command

    command.main()


if __name__ == "__main__":
    main()
