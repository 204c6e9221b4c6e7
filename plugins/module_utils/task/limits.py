"""How much a task may ask for. Each is far above what people bring, and keeps a slip from filling the memory."""

from __future__ import annotations

MOST_BYTES = 2**20  # of a file or a variable: as written, with aliases expanded, and with `$NAME` expanded
MOST_LEVELS = 64
MOST_DOCUMENTS = 256
MOST_NODES = 5_000  # of a cluster, and the workers of a pool
MOST_JOBS = 10_000  # in one submission
MOST_ALTERNATIVES = 1_000
MOST_RESOURCE_VALUES = 100_000  # under a file's `resources`, counted once for each alternative that inherits them
