"""What a controller and a node's agent agree on. Nodes keep these commands, so they are a stored format."""

from __future__ import annotations

from ..errors import NoToolkitError

MARK = b"\x1e"  # begins each line of a reply, so that a login's banner can't be taken for one
# By the `kind` of a reply, the errors that a controller tells apart. Any other arrives as a plain `SkyError`.
ERROR_KINDS = {kind.__name__: kind for kind in [NoToolkitError]}
OUR_CODE = ("{python}", "{root}/bundles/current")
END_COMMAND = (*OUR_CODE, "agent.end", "{root}")
