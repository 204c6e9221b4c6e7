from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import files, finishing, preparation
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Nodes

from tests.support.ansible import Controller
from tests.support.engine import Caller


def caller(folder, environment, variables, **more):
    given = {name.removeprefix("sky_"): value for name, value in variables.items()}
    return Caller({**given, **more}, Controller(folder, environment).env)


def launch_as_far_as_ray(run):
    """As the playbook does."""
    nodes = run(preparation.ensure_runtime, Nodes(run.ensure_machines()))
    with run(finishing.undoing_without_gpus, nodes.cluster):
        return run(files.send, nodes)


def override(bed, **hardware):
    """For the bed's next machines, whatever the fake would give them."""
    add = bed.add
    bed.add = lambda *arguments, **options: add(*arguments, **{**options, **hardware})
