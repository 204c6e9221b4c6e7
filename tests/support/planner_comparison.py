"""Our choice beside SkyPilot's, on seeded tasks and the same price files. Run it only where no route leads out."""

import json
import random
import subprocess
from collections import Counter

from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan import catalog, egress
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.matching import rank
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Capabilities
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.optimizer import optimize
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.reader import read_mapping

from tests.support import price_lists, skypilot_planner

PROVIDERS = ("aws", "azure", "gcp", "lambda", "runpod")
ACCELERATORS = ("T4", "T4:4", "L4", "L4:4", "V100", "V100:4", "A100", "A100:8", "A100-80GB:8", "H100:8", "A10G")


def _task(draw):
    resources = {
        "accelerators": draw.choice([None, None, None, None, "tpu-v6e-8", *ACCELERATORS]),
        "cpus": draw.choice([None, None, None, "2+", "4+", "8", "16+"]),
        "memory": draw.choice([None, None, None, "32+", "64+"]),
        "use_spot": draw.random() < 0.3,
        "infra": draw.choice([None, None, None, "gcp", "aws", "gcp/us-central1", "aws/us-east-1"]),
    }
    if resources["accelerators"] == "tpu-v6e-8":
        resources = {"accelerators": "tpu-v6e-8", "use_spot": resources["use_spot"]}
    return {"num_nodes": draw.choice([1, 1, 2]), "resources": {key: value for key, value in resources.items() if value}}


def _pipeline(draw):
    if draw.random() < 0.8:
        return [_task(draw)]
    return [{**_task(draw), "outputs": {f"CLOUD://{step}": draw.choice([1, 20, 300])}} for step in range(3)]


def _ours(pipeline, sources):
    capabilities = dict.fromkeys(sources, Capabilities(spot=True))
    tasks = [read_mapping(config, "the task").tasks[0] for config in pipeline]
    try:
        return optimize(tasks, [rank(task, sources, capabilities) for task in tasks])
    except InputError:
        return None


def _with_egress(pipeline, answer):
    hops = zip(pipeline, answer["providers"], answer["providers"][1:], strict=False)
    return answer["cost"] + sum(
        egress.dollars(here, there, sum(task["outputs"].values())) for task, here, there in hops
    )


def _is_under_the_default(resources, offer, provider, size):
    """Whether a task that gives no memory got less than SkyPilot's rules would give it."""
    if "memory" in resources or offer.instance_type == "TPU-VM":
        return False
    if "accelerators" not in resources:
        return offer.memory < 4 * offer.cpus or offer.cpus < int(resources.get("cpus", "8").rstrip("+"))
    # Only for the host of a GPU that GCP attaches does SkyPilot have a default.
    is_attached = provider == offer.place.provider == "gcp" and offer.instance_type.startswith("n1-")
    return is_attached and (offer.cpus < size[0] or offer.memory < size[1])


def _verdict(pipeline, ours, answer):
    if answer is None:
        return "neither has a plan" if ours is None else "only we have a plan"
    if not answer["launchable"]:
        return "SkyPilot's plan fails its own check at launch"
    if ours is None:
        return "only SkyPilot has a plan"
    offers = [choices[0].offer for choices in ours.choices]
    resources = [task["resources"] for task in pipeline]
    if any(map(_is_under_the_default, resources, offers, answer["providers"], answer["sizes"])):
        return "under SkyPilot's default size"
    saving = _with_egress(pipeline, answer) - ours.cost
    if saving < 1e-6:
        return "equal" if saving > -1e-6 else "dearer"
    sizes = zip(offers, answer["sizes"], strict=True)
    is_smaller = any((offer.cpus or 0) < cpus or (offer.memory or 0) < memory for offer, (cpus, memory) in sizes)
    return "cheaper but smaller, which is no saving" if is_smaller else "cheaper"


def compare(folder, count, seed=0):
    """How often each verdict came up, and the pipelines on which we did worse."""
    draw = random.Random(seed)
    pipelines = [_pipeline(draw) for _ in range(count)]
    prices = price_lists.write(folder / "prices", PROVIDERS, seed)
    sources = {name: catalog.load(name, folder, prices) for name in PROVIDERS}
    words, environment = skypilot_planner.command(folder / "home", prices, pipelines)
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    verdicts, worse = Counter(), []
    for pipeline, answer in zip(pipelines, json.loads(done.stdout.splitlines()[-1]), strict=True):
        ours = _ours(pipeline, sources)
        verdict = _verdict(pipeline, ours, answer)
        verdicts[verdict] += 1
        if verdict in ("dearer", "only SkyPilot has a plan", "under SkyPilot's default size"):
            worse.append((pipeline, ours and [choices[0].as_result() for choices in ours.choices], answer))
    return verdicts, worse
