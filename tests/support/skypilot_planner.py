"""SkyPilot's own optimizer on our price files, as an oracle and a peer. Run it only where no route leads out.

The second half of this file runs in SkyPilot's environment.
"""

import json
import os
import shutil
import sys
from pathlib import Path


def command(home, catalog_dir, pipelines):
    """The words and the environment of a process whose last line is, in JSON, each pipeline's cost and machines.

    A pipeline is a list of tasks in the form of a task file. The answer is null where SkyPilot finds no machines.
    """
    from tests.prepare.skypilot import PYTHON
    from tests.support.price_lists import GPU_PRICES

    catalogs = home / ".sky/catalogs/v8"
    shutil.copytree(catalog_dir, catalogs, dirs_exist_ok=True)
    request = home / "request.json"
    providers = sorted(path.name for path in catalog_dir.iterdir())
    # SkyPilot would download this index of names.
    (catalogs / "common").mkdir(exist_ok=True)
    index = ["AcceleratorName,Clouds", *(f'{name},"{providers}"' for name in GPU_PRICES)]
    (catalogs / "common/accelerators.csv").write_text("\n".join(index))
    request.write_text(json.dumps({"providers": providers, "pipelines": pipelines}))
    environment = {
        "HOME": str(home),
        "PATH": os.defpath,
        "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return [str(PYTHON), "-P", __file__, str(request)], environment


def _cost(pipeline):
    import sky

    with sky.Dag() as dag:
        tasks = [sky.Task.from_yaml_config(config) for config in pipeline]
        for parent, child in zip(tasks, tasks[1:], strict=False):  # noqa: RUF007
            parent >> child
    sky.optimizer.Optimizer.optimize(dag, quiet=True)
    total = sum(task.best_resources.get_cost(3600) * task.num_nodes for task in tasks)
    providers = [task.best_resources.cloud.canonical_name() for task in tasks]
    launchable = all(map(_is_launchable, tasks))
    return {"cost": float(total), "providers": providers, "sizes": list(map(_size, tasks)), "launchable": launchable}


def _size(task):
    """CPUs and GiB. A TPU VM has no size of its own."""
    chosen = task.best_resources
    if chosen.instance_type == "TPU-VM":
        return [0, 0]
    return [float(number or 0) for number in chosen.cloud.get_vcpus_mem_from_instance_type(chosen.instance_type)]


def _is_launchable(task):
    """The optimizer may put a GPU on a host that is too large for it. SkyPilot checks that only at launch."""
    import sky

    chosen = task.best_resources
    if chosen.cloud.canonical_name() == "gcp":
        try:
            sky.catalog.check_accelerator_attachable_to_host(chosen.instance_type, chosen.accelerators, None, "gcp")
        except sky.exceptions.ResourcesMismatchError:
            return False
    return True


def _main(request):
    import sky
    from sky.utils import registry

    # Stands in for `sky check`, which needs accounts.
    clouds = [registry.CLOUD_REGISTRY.from_str(name) for name in request["providers"]]
    sky.check.get_cached_enabled_clouds_or_refresh = lambda *args, **kwargs: clouds
    answers = []
    for pipeline in request["pipelines"]:
        try:
            answers.append(_cost(pipeline))
        except (sky.exceptions.ResourcesUnavailableError, sky.exceptions.ResourcesMismatchError):
            answers.append(None)
    print(json.dumps(answers))


if __name__ == "__main__":
    _main(json.loads(Path(sys.argv[1]).read_text()))
