"""Reads a pod as a machine: its state and, where it waits or has failed, why."""

from __future__ import annotations

import time
from datetime import datetime

from ...cluster.model import Address, Machine, State
from ...cluster.record import CLUSTER_LABEL, SLOT_LABEL, Record
from ...plan.offer import Place
from .api import Object

CONTAINER = "ray-node"  # as in SkyPilot, so that a pod_config written for it merges into the right one
CONTEXT_ANNOTATION = "skylaunch-context"
EXPIRY_ANNOTATION = "skylaunch-expires-at"
PATIENCE_ANNOTATION = "skylaunch-scheduling-seconds"
IDENTITY_ANNOTATION = "skylaunch-may-delete-itself"
# Past this, no kubelet is going to confirm the deletion.
DELETION_PATIENCE_SECONDS = 30

_WILL_NOT_START = {
    "ErrImagePull": "Check image_id, and imagePullSecrets in config.kubernetes.pod_config.",
    "ImagePullBackOff": "Check image_id, and imagePullSecrets in config.kubernetes.pod_config.",
    "ErrImageNeverPull": "Check image_id and imagePullPolicy.",
    "ImageInspectError": "Give image_id with its registry, such as docker.io/library/ubuntu:24.04.",
    "InvalidImageName": "Check image_id.",
    "CreateContainerConfigError": "Check config.kubernetes.pod_config, where runAsUser sets a user other than root.",
    "CreateContainerError": "Check image_id and config.kubernetes.pod_config.",
    "RunContainerError": "Check image_id and config.kubernetes.pod_config.",
}
_CURES = {"OOMKilled": "It ran out of memory: raise resources.memory.", "StartError": "The image needs /bin/sh."}


def name_of(key: str, slot: int) -> str:
    """One name for each slot, so the server itself refuses a second machine."""
    return f"{key}-{slot}"


def is_node(pod: Object) -> bool:
    """A pod that only carries copies of our labels is not one."""
    labels = pod["metadata"].get("labels") or {}
    slot = labels.get(SLOT_LABEL, "")
    return slot.isdigit() and pod["metadata"]["name"] == name_of(labels.get(CLUSTER_LABEL, ""), int(slot))


def seconds(timestamp: str | None) -> float | None:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else None


def annotation(item: Object, name: str) -> str:
    return (item["metadata"].get("annotations") or {}).get(name, "")


def as_machine(pod: Object, place: Place) -> Machine:
    metadata, status = pod["metadata"], pod.get("status") or {}
    state, reason = state_of(pod)
    details = {"namespace": metadata["namespace"], "uid": metadata["uid"], "node": pod["spec"].get("nodeName", "")}
    return Machine(
        id=metadata["name"],
        key=metadata["labels"][CLUSTER_LABEL],
        slot=int(metadata["labels"][SLOT_LABEL]),
        state=state,
        place=place,
        hosts=(Address(internal_ip=status.get("podIP")),),
        record=Record.from_labels(metadata["labels"]),
        created_at=seconds(metadata.get("creationTimestamp")),
        started_at=seconds(status.get("startTime")),
        expires_at=_number(annotation(pod, EXPIRY_ANNOTATION)),
        reason=reason,
        details={
            **details,
            "claims": " ".join(claims_of(pod)),
            "pod": metadata["name"],
            "may_delete_itself": annotation(pod, IDENTITY_ANNOTATION),
        },
        labels=metadata["labels"],
    )


def claims_of(pod: Object) -> list[str]:
    sources = (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes") or ())
    return [source["claimName"] for source in sources if source]


def state_of(pod: Object) -> tuple[State, str | None]:
    status = pod.get("status") or {}
    failure = _failure(status)
    if deleted_at := seconds(pod["metadata"].get("deletionTimestamp")):
        if time.time() > deleted_at + DELETION_PATIENCE_SECONDS:
            return "failed", failure or f"Its node {pod['spec'].get('nodeName')} has not confirmed its deletion."
        return "deleting", failure
    if failure:
        return "failed", failure
    if not pod["spec"].get("nodeName"):
        return _unscheduled(pod)
    node = next((item for item in status.get("containerStatuses") or () if item["name"] == CONTAINER), None)
    if node and "running" in node["state"] and status.get("podIP"):
        return "running", None
    waiting = node and node["state"].get("waiting")
    return "starting", _said(waiting) if waiting and waiting.get("message") else None


def _failure(status: Object) -> str | None:
    has_ended = status.get("phase") in ("Failed", "Succeeded")
    if has_ended and status.get("reason"):  # Evicted, DeadlineExceeded, OutOfcpu
        return _said(status)
    disruption = _condition(status, "DisruptionTarget")
    if disruption.get("status") == "True":
        return f"Evicted: {_said(disruption)}"
    containers = [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]
    for container in containers:
        waiting, ended = container["state"].get("waiting") or {}, container["state"].get("terminated")
        if waiting.get("reason") in _WILL_NOT_START:
            return f"{_said(waiting)} (image {container.get('image')}). {_WILL_NOT_START[waiting['reason']]}"
        if ended and (container["name"] == CONTAINER or (has_ended and ended["exitCode"])):
            how = f"{_said(ended)}: the container {container['name']} ended with code {ended['exitCode']}."
            return f"{how} {_CURES.get(ended.get('reason'), '')}".strip()
    return f"The pod has ended ({status['phase']})." if has_ended else None


def _unscheduled(pod: Object) -> tuple[State, str | None]:
    status = pod.get("status") or {}
    if gates := pod["spec"].get("schedulingGates"):
        return "starting", f"Queued by {', '.join(gate['name'] for gate in gates)}."
    verdict = _condition(status, "PodScheduled")
    if verdict.get("status") != "False":
        return "starting", None
    patience = _number(annotation(pod, PATIENCE_ANNOTATION)) or 0.0
    waited = time.time() - (seconds(verdict.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]) or 0)
    # Room that the scheduler is making by preemption is no refusal.
    is_refused = verdict.get("reason") == "Unschedulable" and not status.get("nominatedNodeName")
    return "failed" if is_refused and 0 <= patience <= waited else "starting", _said(verdict)


def _condition(status: Object, kind: str) -> Object:
    return next((item for item in status.get("conditions") or () if item["type"] == kind), {})


def _said(part: Object) -> str:
    return ": ".join(str(part[key]).strip() for key in ("reason", "message") if part.get(key)) or "Ended"


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
