"""What `check` tries with `sky_deep`: the size, the image, the quota, and Resource Manager's validation."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...cluster.failures import DeniedError, ProviderError
from ...cluster.model import Spec
from ...cluster.rehearsal import Allowance, CannotTellError, Finding, finding, require_room
from . import images, vms
from .arm import Json, version_of
from .group import Group
from .sizes import Size, Sizes

_SCHEMAS = "https://schema.management.azure.com/schemas"
_DEPLOYMENTS = "/providers/Microsoft.Resources/deployments"
_ED25519_HEADER = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"


class Rehearsal:
    def __init__(self, group: Group, sizes: Sizes, spec: Spec, tags: Mapping[str, str]) -> None:
        self._group, self._sizes, self._spec, self._tags = group, sizes, spec, tags
        self._arm, self._root = group.arm, f"/subscriptions/{group.arm.subscription}"
        self._location = f"{self._root}/providers/Microsoft.Compute/locations/{group.region}"

    def findings(self) -> list[Finding]:
        size = finding("hardware", lambda: f"This subscription may use {self._size.name} in {self._group.region}.")
        probes = {"image": self._image, "quota": self._quota, "dry run": self._dry_run}
        return [size, *(finding(subject, probe) for subject, probe in probes.items() if size.verdict == "passed")]

    @property
    def _size(self) -> Size:
        return self._sizes.usable(self._group.region, str(self._spec.offer.instance_type))

    def _image(self) -> str:
        image = images.chosen(self._spec, self._size)
        if "publisher" not in image:
            raise CannotTellError("Only images of the Marketplace are looked up.")
        path = "/publishers/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{sku}/versions".format(**image)
        with _only_a_question():
            reply = self._arm.send("list the image's versions", "GET", self._location + path, ignore=(404,))
        versions, name = [] if reply is None else [one["name"] for one in reply.json()], ":".join(image.values())
        if not versions or image["version"] not in ("latest", *versions):
            raise ProviderError(f"{self._group.region} has no image {name}. Set image_id to one that exists.")
        return f"{name} exists."

    def _quota(self) -> str:
        size, region = self._size, self._group.region
        with _only_a_question():
            listed = list(self._arm.items("list the quotas", f"{self._location}/usages"))
        usages = {usage["name"]["value"].lower(): usage for usage in listed}
        names = ["lowprioritycores"] if self._spec.offer.use_spot else [size.family.lower(), "cores"]
        if not all(name in usages for name in names):
            raise CannotTellError(
                f"Azure lists no quota for {size.name} in {region}. A new subscription lists none until you run "
                "`az provider register --namespace Microsoft.Compute`, or launch."
            )
        needed = int(size.able["vCPUs"]) * self._spec.record.num_nodes
        allowances = [
            Allowance(usage["name"]["localizedValue"], needed, usage["limit"], usage["currentValue"])
            for usage in (usages[name] for name in names)
        ]
        return require_room(allowances, f"Ask for more under Quotas in the portal, for {region}.")

    def _dry_run(self) -> str:
        what, path = "validate the launch", f"{self._root}{_DEPLOYMENTS}/{self._group.name[-64:]}/validate"
        body = {"location": self._group.region, "properties": {"mode": "Incremental", "template": self._template()}}
        try:
            reply = self._arm.send(what, "POST", path, body)
        except DeniedError as error:
            if "deployments/validate" not in str(error):
                raise
            raise CannotTellError(f"{error} A launch does not need that.") from error
        self._arm.finish_at_location(what, reply)
        return "Resource Manager would accept the group and its VMs. That says nothing of capacity."

    def _template(self) -> Json:
        """A launch makes no deployment, but only a deployment can be validated."""
        group = self._group
        # Azure wants a key, and nobody has the other half of this one.
        key = f"ssh-ed25519 {base64.b64encode(_ED25519_HEADER + os.urandom(32)).decode()}"
        spec = replace(self._spec, public_key=key)
        machines = [
            {
                "type": "Microsoft.Compute/virtualMachines",
                "apiVersion": version_of(vms.collection(group)),
                "name": f"{spec.key}-{slot}",
                **_literal(vms.request(group, spec, slot, self._tags, None, self._size)),
            }
            for slot in range(spec.record.num_nodes)
        ]
        inside = {
            "type": "Microsoft.Resources/deployments",
            "apiVersion": version_of(_DEPLOYMENTS),
            "name": "machines",
            "resourceGroup": group.name,
            "dependsOn": [group.name],
            "properties": {
                "mode": "Incremental",
                "expressionEvaluationOptions": {"scope": "inner"},
                "template": _holding("2019-04-01/deploymentTemplate", machines),
            },
        }
        itself = {"type": "Microsoft.Resources/resourceGroups", "apiVersion": version_of(group.path)}
        itself |= {"name": group.name, "location": group.region, "tags": _literal(dict(self._tags))}
        return _holding("2018-05-01/subscriptionDeploymentTemplate", [itself, inside])


@contextmanager
def _only_a_question() -> Iterator[None]:
    """A launch does not make this call, so its failure says nothing of one."""
    try:
        yield
    except ProviderError as error:
        raise CannotTellError(str(error)) from error


def _holding(schema: str, resources: list[Json]) -> Json:
    return {"$schema": f"{_SCHEMAS}/{schema}.json#", "contentVersion": "1.0.0.0", "resources": resources}


def _literal(value: Any) -> Any:
    """In a template, a text in square brackets is an expression."""
    if isinstance(value, dict):
        return {_literal(name): _literal(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_literal(member) for member in value]
    return f"[{value}" if isinstance(value, str) and value.startswith("[") and value.endswith("]") else value
