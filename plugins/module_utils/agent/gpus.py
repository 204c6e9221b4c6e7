"""What a node's jobs see of its accelerators, and what its containers need to see them."""

from __future__ import annotations

from typing import Any

from ..node import container_toolkit, gpus
from ..node.layout import Layout
from .reply import Reply


def look(
    layout: Layout, reply: Reply, maker: str, wanted: int, env: dict[str, str], on_host: bool, patiently: bool
) -> dict[str, Any]:
    question = (layout, maker, wanted, env, on_host)
    sight = gpus.look_patiently(*question, reply.say) if patiently else gpus.look(*question)
    return {"count": sight.count, "cause": sight.cause}


def lacks_toolkit(layout: Layout, reply: Reply) -> bool:
    return container_toolkit.is_missing(layout)


def add_toolkit_repository(layout: Layout, reply: Reply, mirror: str | None, proxy: str | None) -> None:
    container_toolkit.add_repository(mirror, proxy)


def connect_toolkit(layout: Layout, reply: Reply) -> None:
    container_toolkit.connect(layout)
