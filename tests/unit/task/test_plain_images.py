import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.task import overrides, resources
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources, Task


def launched(infra=None, **wanted):
    task = overrides.apply(Task(resources=(Resources(**wanted),)), overrides.Overrides(infra=infra), {})
    return [(one.region, one.docker_image, one.images) for one in task.resources]


@pytest.mark.parametrize("provider", ["kubernetes", "runpod", "vast"])
def test_where_every_image_is_a_container_the_prefix_is_optional(provider):
    plain = {None: "ubuntu:24.04"}
    assert launched(provider=provider, images=plain) == [(None, "ubuntu:24.04", {})]
    assert launched(f"{provider}/here", provider="aws", images=plain) == [("here", "ubuntu:24.04", {})]
    assert launched("aws", provider=provider, images=plain) == [(None, None, plain)]


def test_images_by_region_keep_their_regions():
    images = {"a": "one", "b": "two"}
    assert launched("k8s", images=images) == [("a", "one", {}), ("b", "two", {})]
    assert launched("k8s/b", images=images) == [("b", "two", {})]
    assert launched("k8s/c", images=images) == [("c", None, images)]


def test_a_machines_image_is_not_taken_for_a_container():
    assert launched(images={None: "ami-1"}) == [(None, None, {None: "ami-1"})]
    assert launched("k8s", images={None: "skypilot:gpu-ubuntu-2004"})[0][1] is None


def test_the_list_of_such_providers_is_whole():
    declared = {name for name in registry.names() if registry.about(name).capabilities.node_is_container}
    assert declared == set(resources.ONLY_CONTAINERS)
