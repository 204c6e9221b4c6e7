"""Takes secrets and account ids out of a smoke test's report: those that it can know, and all that look like one."""

import contextlib
import re
import socket
from collections.abc import Mapping
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.masking import looks_like_credential

HIDDEN = "<hidden>"
_SHORTEST = 3
_LARGEST_FILE = 1 << 20
_SHAPES = {
    "key": r"-----BEGIN [A-Z ]+-----.*?(-----END [A-Z ]+-----|\Z)",
    "url": r"\b[a-z][a-z0-9+]*://[^\s'\"]+",
    "id": (
        r"\b(arn|crn):[^\s'\"]+|\bocid1\.[\w.-]+|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b\d{9,}\b"
        r"|\b(?-i:[a-z]+-[0-9a-f]{8,17})\b|\b\w{4}(?=:[\w-]+-AD-\d)"  # EC2's ids; the tenancy's prefix of an OCI zone
        r"|(?:(?<=projects/)|(?<=project[ =]))[a-z][-a-z0-9.:]{4,}[a-z0-9]"
        r"|\b(project|tenant|serviceaccount)-[a-z]\d\d\w+"  # Nebius
    ),
    "email": r"[\w.+%-]+@[\w-]+(\.[\w-]+)*",
    "address": r"\b\d{1,3}(\.\d{1,3}){3}\b|(?<![\w:])(?=[0-9a-f:]*(::|(:[0-9a-f]+){7}))[0-9a-f:]{3,}(?![\w:])",
    # An unbroken run of letters and digits that is no word and no family of Azure's, with whatever is joined to it.
    "token": r"(?<![\w+/=.-])(?!standard)[\w+/=.-]*?(?=[a-z]*\d)[a-z0-9]{20,}[\w+/=.-]*",
}
# What providers put around the names in `check`'s "as ...".
_WORDS_OF_AN_IDENTITY = (
    "the and account application arn assumed-role aws context iam identity key login managed namespace project "
    "subscription sts tenancy user with"
)


def _leaves(value):
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for member in value for leaf in _leaves(member)]
    return [] if value is None or isinstance(value, bool) else [str(value)]


class Scrubber:
    def __init__(self, about, environ):
        self._about, self._private, self._public = about, set(), {about.name}
        home = environ.get("HOME", "/nonexistent")
        named = [environ[name] for name in about.credential_variables if environ.get(name)]
        guessed = [value for name, value in environ.items() if looks_like_credential(name, value)]
        self.hide(named, guessed, home, environ.get("SKYLAUNCH_HOME"), environ.get("USER"), socket.gethostname())
        self.hide(str(Path.cwd()))
        for text in named:
            self._hide_values_in(text)
        for file in (*map(Path, named), *(Path(home, name.removeprefix("~/")) for name in about.credential_files)):
            with contextlib.suppress(OSError, ValueError):
                if file.is_file() and file.stat().st_size < _LARGEST_FILE:
                    self._hide_values_in(file.read_text(errors="replace"))

    def hide(self, *values):
        self._private.update(leaf for leaf in _leaves(values) if len(leaf) >= _SHORTEST)

    def hide_identity(self, identity):
        self.hide(
            [word for word in re.split(r"[\s,:/()]+", identity or "") if word not in _WORDS_OF_AN_IDENTITY.split()]
        )

    def note_place(self, infra):
        """A cloud's regions are public. Contexts, groups and data centres are named by their owners."""
        parts = (infra or "").split("/")[1:]
        if self._about.capabilities.rented:
            self._public.update(parts)
        else:
            self.hide(parts)

    def scrub(self, data):
        if isinstance(data, Mapping):
            return {key: self.scrub(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.scrub(value) for value in data]
        return self._scrub_text(data) if isinstance(data, str) else data

    def _hide_values_in(self, text):
        """Of JSON, YAML or INI, or a file that holds one key."""
        self.hide(re.findall(r"""[=:]\s*["']?([^\s"',]{6,})""", text), text.split() if len(text.split()) == 1 else ())

    def _scrub_text(self, text):
        """Both kinds are looked for in the original, so that hiding one can't break up the other."""
        shapes = [(f"<{kind}>", shape) for kind, shape in _SHAPES.items()]
        known = [(HIDDEN, _as_a_word(value)) for value in self._private - self._public]
        spans = [
            (found.start(), -found.end(), order, label)
            for order, (label, pattern) in enumerate([*shapes, *known])
            for found in re.finditer(pattern, text, re.IGNORECASE | re.DOTALL)
        ]
        pieces, done = [], 0
        for start, negative_end, _order, label in sorted(spans):
            if start >= done:
                pieces += [text[done:start], label]
            done = max(done, -negative_end)
        return "".join([*pieces, text[done:]])


def _as_a_word(value):
    """A short name, such as a user's, is also a part of other words."""
    return re.escape(value) if len(value) >= 8 else rf"(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])"
