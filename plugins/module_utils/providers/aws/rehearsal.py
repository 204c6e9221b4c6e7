"""What `check` tries with `sky_deep`: the image, the quota, and EC2's dry run of the launch's own request."""

from __future__ import annotations

import uuid
from dataclasses import replace
from functools import cached_property

from ...cluster.model import Spec
from ...cluster.rehearsal import Finding, finding
from . import identity, images, network, quotas, request
from .api import Api, Json

_WOULD_HAVE_WORKED = ("DryRunOperation",)


class Rehearsal:
    def __init__(self, api: Api, spec: Spec) -> None:
        self._api, self._spec = api, spec

    def findings(self) -> list[Finding]:
        image, quota = finding("image", self._image), finding("quota", self._quota)
        return [image, quota, *([finding("dry run", self._dry_run)] if image.verdict == "passed" else [])]

    @cached_property
    def _instance_type(self) -> Json:
        return request.instance_type(self._api, self._spec)

    def _image(self) -> str:
        image = images.find(self._api, self._spec, self._instance_type)
        return f"{image['ImageId']} ({image.get('Name', 'no name')}) exists."

    def _quota(self) -> str:
        return quotas.room_for(self._api, self._spec, self._instance_type["VCpuInfo"]["DefaultVCpus"])

    def _dry_run(self) -> str:
        """Without what a launch makes first: the security group, the placement group and our own role."""
        api = self._api
        spec = replace(self._spec, resources=replace(self._spec.resources, network_tier=None))
        net, _would_change = network.ensure(api, spec, check_mode=True)
        wanted = request.build(api, spec, net, identity.users_profile(api, spec))
        params = wanted.for_slots(list(range(spec.record.num_nodes)), uuid.uuid4().hex)
        api.call("ec2:RunInstances", spec.place.region, _WOULD_HAVE_WORKED, DryRun=True, **params)
        return f"EC2 would accept the request in {net.subnet}. That says nothing of capacity."
