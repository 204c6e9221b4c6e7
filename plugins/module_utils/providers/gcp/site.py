"""What must exist before a cluster's machines can: a network, an identity, a way to log in."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...cluster.failures import DeniedError
from ...cluster.model import Spec
from ...parallel import each
from . import hardware, identity, marks, startup
from .api import Api
from .failures import ExistsError
from .firewalls import Target
from .network import Networks, Subnet
from .ports import OwnRules
from .settings import Settings


@dataclass(frozen=True)
class Site:
    subnets: tuple[Subnet, ...]  # the first is the main one
    service_account: str
    user: str
    os_login: bool
    placement: str | None


def tags_of(key: str) -> list[str]:
    return [marks.NODE_TAG, key]


def wants_gpu_direct(spec: Spec, settings: Settings) -> bool:
    able = hardware.gpu_direct_nics(spec.offer.instance_type or "") > 0
    return able and (settings.gpu_direct or spec.resources.network_tier == "best")


def prepare(api: Api, settings: Settings, spec: Spec, region: str, check_mode: bool) -> tuple[Site, bool]:
    """The site, and whether making it changed something."""
    account = settings.service_account or identity.email_of(spec.key, api.project)
    # First and alone, so that bad credentials or a disabled API are met before anything is made.
    project = api.call("compute.projects.get")
    os_login = startup.uses_os_login(startup.from_compute(project.get("commonInstanceMetadata")))
    networks = Networks(api, settings, region, check_mode)
    tpu = hardware.is_tpu(spec.offer)
    placement = f"{spec.key}-compact" if settings.compact and not tpu else None
    data_nics = hardware.gpu_direct_nics(spec.offer.instance_type or "") * wants_gpu_direct(spec, settings)
    queued = settings.queue is not None and not tpu
    steps: list[Callable[[], Any]] = [
        lambda: (networks.main(Target(frozenset(tags_of(spec.key)), account)), *networks.for_gpu_direct(data_nics)),
        lambda: import_key(api, spec.public_key, check_mode) if os_login else (startup.DEFAULT_USER, False),
        lambda: not settings.service_account and identity.ensure(api, spec, queued, check_mode),
        lambda: placement and _ensure_placement(api, spec.key, placement, region, check_mode),
    ]
    subnets, (user, imported), *made = each(lambda step: step(), steps)
    return Site(subnets, account, user, os_login, placement), networks.changed or imported or any(made)


def restrict_ssh(api: Api, settings: Settings, key: str, network: str, check_mode: bool) -> bool:
    if not settings.ssh_source_ranges:
        return False
    target = Target(frozenset(tags_of(key)), settings.service_account or identity.email_of(key, api.project))
    return OwnRules(api, key, network, check_mode).restrict_ssh(settings.ssh_source_ranges, target)


def import_key(api: Api, public_key: str, check_mode: bool = False) -> tuple[str, bool]:
    """Let the key in through OS Login. Returns the caller's user name, and whether the key is new."""
    if not api.login.email:
        raise DeniedError("The project uses OS Login, but the credentials name no account. Sign in again with gcloud.")
    owner, key = f"users/{api.login.email}", public_key.strip()
    profile = api.call("oslogin.users.getLoginProfile", name=owner, projectId=api.project)
    is_new = bool(key) and all(
        known.get("key", "").strip() != key for known in profile.get("sshPublicKeys", {}).values()
    )
    if is_new and not check_mode:
        reply = api.call("oslogin.users.importSshPublicKey", parent=owner, projectId=api.project, body={"key": key})
        profile = reply["loginProfile"]
    accounts = sorted(profile.get("posixAccounts", ()), key=lambda account: not account.get("primary"))
    return (accounts[0]["username"] if accounts else startup.DEFAULT_USER), is_new


def _ensure_placement(api: Api, key: str, name: str, region: str, check_mode: bool) -> bool:
    if api.find("compute.resourcePolicies.get", region=region, resourcePolicy=name):
        return False
    if not check_mode:
        policy = {"collocation": "COLLOCATED"}
        body = {"name": name, "description": marks.description(cluster=key), "groupPlacementPolicy": policy}
        with suppress(ExistsError):
            api.change("compute.resourcePolicies.insert", "the placement policy", region=region, body=body)
    return True
