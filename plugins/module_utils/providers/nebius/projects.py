"""Whose the credentials are, and which project stands for each region."""

from __future__ import annotations

from ...cluster.failures import DeniedError
from ..common.api_key import read_user_file
from .api import Api, Resource
from .settings import Settings


def identity(api: Api) -> str:
    profile = api.get("Profile")
    if user := profile.get("user_profile"):
        return str(user.get("attributes", {}).get("email") or user["id"])
    if account := _service_account(profile):
        return f"the service account {account.get('name') or account['id']}"
    raise DeniedError("Nebius knows nobody by these credentials.")


def by_region(api: Api, settings: Settings) -> dict[str, str]:
    named = {region: each.project_id for region, each in settings.regions.items() if each.project_id}
    tenant = settings.tenant_id or read_user_file(api.context, "~/.nebius/NEBIUS_TENANT_ID.txt", str.strip)
    if named and not tenant:
        return named
    projects = list(api.items("Project", tenant)) if tenant else _own_projects(api)
    # The oldest of a region wins, so that a new project never hides a cluster.
    projects.sort(key=lambda each: (each["metadata"].get("created_at", ""), each["metadata"]["id"]), reverse=True)
    found = {each.get("spec", {}).get("region"): each["metadata"]["id"] for each in projects}
    return {region: project for region, project in (found | named).items() if region}


def _service_account(profile: Resource) -> Resource | None:
    return profile.get("service_account_profile", {}).get("info", {}).get("metadata")


def _own_projects(api: Api) -> list[Resource]:
    profile = api.get("Profile")
    if account := _service_account(profile):
        return [api.get("Project", id=account["parent_id"])]
    tenants = [each["tenant_id"] for each in profile.get("user_profile", {}).get("tenants", ())]
    if len(tenants) != 1:
        choice = ", ".join(tenants) or "none"
        raise DeniedError(f"Set config.nebius.tenant_id to the tenant that you mean. Yours are: {choice}.")
    return list(api.items("Project", tenants[0]))
