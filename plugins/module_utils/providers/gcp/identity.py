"""A service account for each cluster, which may end that cluster's machines and reach its buckets."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ...cluster.failures import BadRequestError, DeniedError, ProviderError, RateLimitError
from ...cluster.model import Spec
from ...errors import InputError, SkyError
from ...parallel import each
from ...waiting import once_accepted, retry
from . import hardware, marks, permissions
from .api import Api, until_current
from .failures import ExistsError, Json, NotFoundError

PROPAGATION_SECONDS = 150.0  # IAM's changes usually take under two minutes to be known everywhere
_POLICY_VERSION = 3  # the first with conditions
_BUCKET = re.compile(r"[a-z0-9][-_.a-z0-9]{1,220}[a-z0-9]")


@dataclass(frozen=True)
class Role:
    """A custom role. All clusters of a project share it, so it stays."""

    id: str
    title: str
    permissions: tuple[str, ...]


END_VMS = Role(
    "skylaunchEndVms", "end VMs", ("compute.instances.get", "compute.instances.stop", "compute.instances.delete")
)
SEE_GROUPS = Role("skylaunchSeeGroups", "name a group's VMs", ("compute.instanceGroupManagers.list",))
END_TPUS = Role("skylaunchEndTpus", "end TPUs", ("tpu.nodes.get", "tpu.nodes.stop", "tpu.nodes.delete"))
LAUNCH = Role("skylaunchLaunch", "launch clusters", tuple(sorted({p for g in permissions.GROUPS.values() for p in g})))


def email_of(key: str, project: str) -> str:
    domain, name = project.rpartition(":")[::2]  # older projects are named example.com:name
    return f"{key}@{name}{domain and '.'}{domain}.iam.gserviceaccount.com"


def bucket_names(urls: Sequence[str]) -> list[str]:
    names = sorted({url.removeprefix("gs://").partition("/")[0] for url in urls if url.startswith("gs://")})
    for name in names:
        if not _BUCKET.fullmatch(name):
            raise InputError(f"gs://{name} is not a bucket's name. Use lower-case letters, digits, -, _ and dots.")
    return names


def ensure(api: Api, spec: Spec, queued: bool, check_mode: bool) -> bool:
    """The account comes first and goes last, so that no grant is ever left without it."""
    grants = _grants(spec, queued)
    member = f"serviceAccount:{email_of(spec.key, api.project)}"

    def grant(bindings: list[Json]) -> bool:
        added = False
        for role, expression in grants:
            name = f"projects/{api.project}/roles/{role.id}" if isinstance(role, Role) else role
            same = [b for b in bindings if b["role"] == name and b.get("condition", {}).get("expression") == expression]
            if any(member in binding.get("members", ()) for binding in same):
                continue
            added = True
            if same:
                same[0].setdefault("members", []).append(member)
            else:
                condition = {"condition": {"title": "skylaunch", "expression": expression}} if expression else {}
                bindings.append({"role": name, "members": [member], **condition})
        return added

    # Read before anything is made: an account could not be removed again without access to the policy.
    lacks_grants = _edit_policy(api, grant, check_mode=True)
    steps = [partial(_ensure_account, api, spec.key)]
    steps += [partial(_ensure_role, api, role) for role, condition in grants if isinstance(role, Role)]
    made = any(each(lambda step: step(check_mode), steps))
    if lacks_grants and not check_mode:
        # A policy that names a new account or role is refused until IAM has spread the news, which can take a minute.
        retry(lambda: _edit_policy(api, grant, check_mode), lambda error: isinstance(error, BadRequestError), tries=9)
    return made or lacks_grants


def once_known(api: Api, key: str, create: Callable[[], object]) -> None:
    """Repeat `create` while it is refused for naming the cluster's account, which its API has yet to learn of."""
    email = email_of(key, api.project)
    _patiently(api, create, lambda error: email in str(error), "GCP to learn of the cluster's new service account")


def _patiently(api: Api, call: Callable[[], object], will_pass: Callable[[SkyError], bool], what: str) -> None:
    give_up = partial(ProviderError, scope="provider")
    once_accepted(call, will_pass, what, PROPAGATION_SECONDS, api.say, give_up, longest_pause=10.0)


def accounts(api: Api, key: str | None) -> list[Json]:
    found = _all_accounts(api) if key is None else [*filter(None, [_find_account(api, key)])]
    return [account for account in found if marks.facts(account).get("cluster") == account["email"].partition("@")[0]]


def remove(api: Api, key: str) -> None:
    member = f"serviceAccount:{email_of(key, api.project)}"

    def revoke(bindings: list[Json]) -> bool:
        held = [binding for binding in bindings if member in binding.get("members", ())]
        for binding in held:
            binding["members"].remove(member)
        bindings[:] = [binding for binding in bindings if binding.get("members")]
        return bool(held)

    _edit_policy(api, revoke, check_mode=False)
    with suppress(NotFoundError):
        api.call("iam.projects.serviceAccounts.delete", name=_account_name(api, key))


def _grants(spec: Spec, queued: bool) -> list[tuple[Role | str, str | None]]:
    own_machines = f"resource.name.extract('/instances/{{name}}').startsWith('{spec.key}-')"
    grants: list[tuple[Role | str, str | None]]
    grants = [(END_TPUS, None)] if hardware.is_tpu(spec.offer) else [(END_VMS, own_machines)]
    if queued:
        grants.append((SEE_GROUPS, None))
    if spec.manages_clusters:
        grants.append((LAUNCH, None))
    for name in bucket_names(spec.buckets):
        bucket = f"projects/_/buckets/{name}"
        grants.append(
            ("roles/storage.objectAdmin", f"resource.name == '{bucket}' || resource.name.startsWith('{bucket}/')")
        )
    return grants


def _account_name(api: Api, key: str) -> str:
    return f"projects/{api.project}/serviceAccounts/{email_of(key, api.project)}"


def _all_accounts(api: Api) -> list[Json]:
    return api.items("iam.projects.serviceAccounts.list", "accounts", name=f"projects/{api.project}", pageSize=100)


def _find_account(api: Api, key: str) -> Json | None:
    try:
        return api.find("iam.projects.serviceAccounts.get", name=_account_name(api, key))
    except DeniedError:  # IAM also says this of an account that is new or missing
        return next((one for one in _all_accounts(api) if one["email"] == email_of(key, api.project)), None)


def _ensure_account(api: Api, key: str, check_mode: bool) -> bool:
    if found := _find_account(api, key):
        if not marks.facts(found):
            raise BadRequestError(f"The service account {found['email']} is not ours. Choose another cluster name.")
        return False
    if not check_mode:
        account = {"displayName": key, "description": marks.description(cluster=key, created=int(time.time()))}
        body = {"accountId": key, "serviceAccount": account}
        create = partial(api.call, "iam.projects.serviceAccounts.create", name=f"projects/{api.project}", body=body)
        with suppress(ExistsError):
            what = "GCP to allow another service account, as it allows only a few each minute"
            _patiently(api, create, lambda error: isinstance(error, RateLimitError), what)
    return True


def _ensure_role(api: Api, role: Role, check_mode: bool) -> bool:
    name = f"projects/{api.project}/roles/{role.id}"
    found = api.find("iam.projects.roles.get", name=name)
    held = (found or {}).get("includedPermissions", [])
    if found and not found.get("deleted") and {*held}.issuperset(role.permissions):
        return False
    if check_mode:
        return True
    body = {
        "title": f"Skylaunch: {role.title}",
        "includedPermissions": sorted({*held, *role.permissions}),
        "stage": "GA",
    }
    if found is None:
        with suppress(ExistsError):
            api.call(
                "iam.projects.roles.create", parent=f"projects/{api.project}", body={"roleId": role.id, "role": body}
            )
        return True
    if found.get("deleted"):
        api.call("iam.projects.roles.undelete", name=name, body={})
    api.call("iam.projects.roles.patch", name=name, body=body)
    return True


def _edit_policy(api: Api, edit: Callable[[list[Json]], bool], check_mode: bool) -> bool:
    def attempt() -> bool:
        options = {"options": {"requestedPolicyVersion": _POLICY_VERSION}}
        policy = api.call("cloudresourcemanager.projects.getIamPolicy", resource=api.project, body=options)
        changed = edit(policy.setdefault("bindings", []))
        if changed and not check_mode:
            body = {"policy": {**policy, "version": _POLICY_VERSION}}  # its etag keeps others' edits safe
            api.call("cloudresourcemanager.projects.setIamPolicy", resource=api.project, body=body)
        return changed

    return until_current(attempt)
