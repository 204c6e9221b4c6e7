"""The end of a job's output, as an error quotes it. The quiet callback knows the heading of those that were shown."""

from __future__ import annotations

_SHOWN, _NOT_SHOWN = "\nIts last lines:\n", "\nIts last lines, which may be missing above:\n"


def added(message: str, lines: str) -> str:
    return f"{message}{_SHOWN}{lines.rstrip()}" if lines else message


def not_shown(message: str) -> str:
    """For a reader who has not seen all the output, and from whom they must not be kept."""
    return message.replace(_SHOWN, _NOT_SHOWN, 1)


def unless_shown(message: str) -> str:
    return message.partition(_SHOWN)[0]
