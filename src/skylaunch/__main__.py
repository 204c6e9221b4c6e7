"""Where the command begins."""

import gc
import os
import sys


def main() -> None:
    gc.set_threshold(100_000)  # loading makes many objects and no garbage
    _fill_closed_streams()
    try:
        from . import head_start

        head_start.begin(sys.argv[1:])
        from .command import main as command
    except KeyboardInterrupt:
        sys.exit(130)
    command.main()


def _fill_closed_streams() -> None:
    """After `>&-`, the next file to be opened would get that number, and with it all that is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


if __name__ == "__main__":
    main()
