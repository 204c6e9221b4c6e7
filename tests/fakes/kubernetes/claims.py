"""Gives a stand-in node's pod its claims. Each claim is a folder of the test bed, which outlives the pod."""

import subprocess


def mount_claims(plane, bed, pod, machine):
    """Before the machine starts."""
    sources = {volume["name"]: volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", ())}
    for mount in pod["spec"]["containers"][0].get("volumeMounts", ()):
        if source := sources[mount["name"]]:
            path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/persistentvolumeclaims/{source['claimName']}"
            folder = bed.folder / "claims" / plane.call("GET", path)["metadata"]["uid"] / mount.get("subPath", "")
            target = machine.path(mount["mountPath"])
            for one in (folder, target):
                one.mkdir(parents=True, exist_ok=True)
            subprocess.run(["mount", "--bind", folder, target], check=True)
