"""Learns from dry runs what a namespace demands of a pod. That takes no right beyond creating pods."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ...cluster.failures import ProviderError, RateLimitError, UnreachableError
from .api import POD, Api, ForbiddenError, Object
from .capacity import GpuChoice
from .manifests import Fit, Manifests

_AUTOPILOT_ANNOTATION = "autopilot.gke.io/resource-adjustment"
_AUTOPILOT_USUAL_GIB = 10  # the most for a pod without GPUs
_NEEDS_ROOT = (
    "The default image needs root, to install Python and rsync. Set image_id to an image that has them, and a user "
    "other than root with a home folder; or use another namespace."
)


class PodSecurityError(ForbiddenError):
    """Nothing that we could change would get the pod in."""


def dry_run(api: Api, manifests: Manifests, gpu: GpuChoice | None, fit: Fit) -> Object:
    """The head's pod as the server would store it, under a name and an account that need not exist yet."""
    pod = manifests.pod(0, gpu, fit)
    metadata = {key: value for key, value in pod["metadata"].items() if key != "name"}
    spec = {**pod["spec"], "serviceAccountName": manifests.users_account}
    trial = {**pod, "metadata": {**metadata, "generateName": f"{manifests.spec.key}-"}, "spec": spec}
    return api.create(POD, manifests.namespace, trial, dry_run=True)


def fit_for(api: Api, manifests: Manifests, gpu: GpuChoice | None) -> Fit:
    """Of refusals, only Pod Security's is raised. Any other may be the dry run's own, and the real call tells."""
    fit = Fit(nvidia_runtime=bool(gpu and gpu.resource.startswith("nvidia")))
    while True:  # each turn changes one of two flags, once
        try:
            admitted = dry_run(api, manifests, gpu, fit)
            break
        except (RateLimitError, UnreachableError):
            raise
        except ProviderError as error:
            said = str(error)
            if fit.nvidia_runtime and 'RuntimeClass "nvidia" not found' in said:
                fit = replace(fit, nvidia_runtime=False)
            elif "violates PodSecurity" not in said:
                return replace(fit, nvidia_runtime=fit.nvidia_runtime and "quota" in said)  # which is checked last
            elif fit.restricted or '"restricted' not in said:
                raise PodSecurityError(f"{said} Check config.kubernetes.pod_config.", "region") from None
            elif not manifests.has_own_image:
                why = f"The namespace {manifests.namespace} of {api.context} enforces restricted Pod Security."
                raise PodSecurityError(f"{why} {_NEEDS_ROOT}", "region") from None
            else:
                fit = replace(fit, restricted=True)
    fit = replace(fit, is_queued=bool(admitted["spec"].get("schedulingGates")))
    if _AUTOPILOT_ANNOTATION in (admitted["metadata"].get("annotations") or {}):
        return _with_storage(api, manifests, gpu, fit)
    return fit


def _with_storage(api: Api, manifests: Manifests, gpu: GpuChoice | None, fit: Fit) -> Fit:
    """GKE Autopilot evicts a pod that writes more than it asked for, by default 1 GiB. Its maximum varies."""
    wanted = replace(fit, storage_gib=manifests.spec.resources.disk_size)
    with contextlib.suppress(ProviderError):
        dry_run(api, manifests, gpu, wanted)
        return wanted
    return replace(fit, storage_gib=min(manifests.spec.resources.disk_size, _AUTOPILOT_USUAL_GIB))
