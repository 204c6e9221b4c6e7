"""What a controller and a node's agent agree on. Nodes keep these commands, so they are a stored format."""

from __future__ import annotations

MARK = b"\x1e"  # begins each line of a reply, so that a login's banner can't be taken for one
OUR_CODE = ("{python}", "{root}/bundles/current")
END_COMMAND = (*OUR_CODE, "agent.end", "{root}")
