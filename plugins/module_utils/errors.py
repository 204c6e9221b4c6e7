"""The errors that users see. Their text is the whole message: what went wrong, where, and the cure."""

from __future__ import annotations


class SkyError(Exception):
    """A failure that is shown as it is, without a traceback."""


class InputError(SkyError):
    """Something that the user gave is wrong. Raised before anything is created."""


class WaitTimeoutError(SkyError):
    """A wait reached its limit."""


class NoGpuError(SkyError):
    """A node does not show the accelerators that were paid for. The same launch would meet that again."""


class NoToolkitError(SkyError):
    """A container did not start, because its engine can't hand it the GPUs."""


class MissingSdkError(SkyError):
    """An optional library is not installed."""

    def __init__(self, library: str, extra: str) -> None:
        super().__init__(f"The Python library {library} is missing. Install it with: pip install 'skylaunch[{extra}]'")
        self.library = library
        self.extra = extra
