"""Gets a line of sh past a host's login shell, which may be csh, tcsh, fish or zsh.

They agree on single quotes, but not on a quote, a backslash, `!` or a line's end within them. Those travel as
printf's octal escapes, and sh turns them back.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from ..node.job_environment import OWN_COMMAND

_DECODE = f"""exec sh -c 'eval "$(printf %b "$@")"' {OWN_COMMAND}"""
_ESCAPES = [chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\0{byte:03o}" for byte in range(256)]
_BYTES_IN_A_WORD = 200  # csh limits a word's length
# Takes `_DECODE`, ssh's words as one, and the line.
_ENCODE_AND_SEND = r"""
line=$1 ssh=$2
for byte in $(printf %s "$3" | od -An -v -to1); do line="$line '\\0$byte'"; done
eval "set -- $ssh"
exec "$@" "$line"
"""
# The same for any number of words, each of which it puts in quotes (octal 047).
_QUOTE_AND_SEND = r"""
line=$1 ssh=$2
shift 2
pieces=$(printf '\0%s' exec "$@" | od -An -v -to1 | sed -e 's/ 047/ 047 134 047 047/g' -e '1s/^ *000/ 047/' \
    -e 's/ 000/ 047 040 047/g' -e 's/  */\\0/g' -e "s/.*/'&'/" | tr '\n' ' ')
eval "set -- $ssh"
exec "$@" "$line $pieces '\\0047'"
"""


def command_line(argv: Sequence[str]) -> str:
    """What to give ssh so that it runs these words."""
    line = os.fsencode(f"exec {shlex.join(argv)}")
    pieces = (line[start : start + _BYTES_IN_A_WORD] for start in range(0, len(line), _BYTES_IN_A_WORD))
    return " ".join([_DECODE, *("'" + "".join(_ESCAPES[byte] for byte in piece) + "'" for piece in pieces)])


def shell_prefix(ssh: Sequence[str]) -> list[str]:
    """For a line that another program will compose: followed by it, these words run it in the host's sh."""
    return ["sh", "-c", _ENCODE_AND_SEND, "sh", _DECODE, shlex.join(ssh)]


def words_prefix(ssh: Sequence[str]) -> list[str]:
    """For words that another program will add: followed by them, these run them on the host."""
    return ["sh", "-c", _QUOTE_AND_SEND, "sh", _DECODE, shlex.join(ssh)]
