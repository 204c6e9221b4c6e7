"""`costs`, with the history that only the owner's jobs controller has."""

from __future__ import annotations

from ..engine import costs, locate
from ..engine.environment import Environment, Reporter
from ..engine.nodes import open_nodes
from ..engine.request import Request
from ..errors import SkyError
from . import accounting, controller


def report(env: Environment, request: Request) -> bool:
    """Returns whether a file changed. A report starts no machine, so a controller that has stopped is not asked."""
    costs.review(request)
    given = {name: request.get(name) for name in ("providers", "ssh_key", "ledger")}
    given |= {"cluster": controller.REMOTE_NAME, "owner": request.owner, "config": request.given.get("config")}
    own = Request(given, request.environ, request.awx)
    own_env = Environment.of(own, Reporter(env.reporter.say, env.reporter.warn), env.check_mode, env.inventory)
    unless = ", unless it could write to the shared ledger" if request.get("ledger") else ""
    doubt = None
    try:
        cluster = locate.find(own_env, own)
        if cluster.status == "UP" and not env.check_mode:
            with open_nodes(own_env, cluster) as (head, *_others):
                head.reach(head.runtime_agent)
                accounting.fetch_history(own_env, own, head)
        elif cluster.machines and not accounting.is_fetched(own_env):
            doubt = (
                f"The jobs controller was not asked, so the clusters of its latest work are missing{unless}. "
                "jobs_queue starts it, and fetches their history."
            )
        elif not cluster.machines and accounting.was_due_since(own_env, costs.window_of(request).since):
            doubt = f"The jobs controller is gone, and its last work was not fetched, so that may be missing{unless}."
    except SkyError as error:
        doubt = f"A jobs controller can't be asked, so the clusters of its latest work may be missing. {error}"
    if doubt:
        env.warn(doubt)
    return costs.report(env, request, ["the jobs controller"] if doubt else [])
