"""Where the command begins."""

import gc
import sys


def main() -> None:
    gc.set_threshold(100_000)  # loading makes many objects and no garbage
    try:
        from . import head_start

        head_start.begin(sys.argv[1:])
        from .command import main as command
    except KeyboardInterrupt:
        sys.exit(130)
    command.main()


if __name__ == "__main__":
    main()
