"""Service accounts, custom roles, the project's policy and OS Login."""

import hashlib
import re

from tests.fakes.gcp import errors, listing
from tests.fakes.gcp.access import condition
from tests.fakes.gcp.world import PROJECT, last


class Iam:
    def __init__(self, world, access):
        self.world, self.access = world, access
        self.login_keys = {}  # by e-mail address
        self.on_login_key = lambda: None

    def add_account(self, account_id, **fields):
        email = f"{account_id}@{PROJECT}.iam.gserviceaccount.com"
        path = f"projects/{PROJECT}/serviceAccounts/{email}"
        if path in self.world.resources:
            raise errors.exists(path)
        self.world.resources[path] = {**fields, "name": path, "email": email, "projectId": PROJECT}
        return self.world.resources[path]

    def serviceAccounts_create(self, call):
        account = call.body.get("serviceAccount", {})
        if not re.fullmatch(r"[a-z][-a-z0-9]{4,28}[a-z0-9]", call.body["accountId"]):
            raise errors.invalid("The account ID must be 6 to 30 lower-case letters, digits and hyphens.")
        if len(account.get("description", "").encode()) > 256:
            raise errors.invalid("The description is longer than 256 bytes.")
        made = self.add_account(call.body["accountId"], **account)
        self.world.unknown_for[made["email"]] = self.world.refusals_of_a_new_account
        return made

    def serviceAccounts_get(self, call):
        is_known = call.path in self.world.resources and not self.world.unknown_for.get(last(call.path))
        if self.world.refusals_of_a_new_account and not is_known:  # hashicorp/terraform-provider-google 10227
            raise errors.GoogleError(403, "forbidden", f"Permission iam.serviceAccounts.get is required on {call.path}")
        return self.world.get(call.params["name"])

    def roles_get(self, call):
        return self.world.get(call.params["name"])

    def serviceAccounts_list(self, call):
        found, more = listing.page(self.world.all("serviceAccounts"), call.params, min(self.world.page_size, 100))
        return {"accounts": [account for _path, account in found], **more}

    def serviceAccounts_delete(self, call):
        member = f"serviceAccount:{self.world.get(call.params['name'])['email']}"
        del self.world.resources[call.params["name"]]
        for binding in self.access.policy["bindings"]:
            binding["members"] = [f"deleted:{name}?uid=1" if name == member else name for name in binding["members"]]
        return {}

    def roles_create(self, call):
        path = f"{call.params['parent']}/roles/{call.body['roleId']}"
        if path in self.world.resources:
            raise errors.exists(path)
        self.world.resources[path] = {**call.body["role"], "name": path}
        return self.world.resources[path]

    def roles_patch(self, call):
        role = self.world.get(call.params["name"])
        if role.get("deleted"):
            raise errors.invalid("You can't update a role that has been deleted.")
        role.update(call.body)
        return role

    def roles_undelete(self, call):
        self.world.get(call.params["name"]).pop("deleted")
        return self.world.get(call.params["name"])

    def projects_getIamPolicy(self, call):
        if call.body.get("options", {}).get("requestedPolicyVersion") != 3:
            raise errors.invalid("A policy with conditions can be read only as version 3.")
        return self.access.policy

    def projects_setIamPolicy(self, call):
        policy = call.body["policy"]
        if policy.get("etag") != self.access.policy["etag"]:
            raise errors.GoogleError(409, "aborted", "There were concurrent policy changes.", status_name="ABORTED")
        for binding in policy["bindings"]:
            if "condition" in binding:
                condition(binding["condition"]["expression"])
                if policy.get("version") != 3 or not binding["condition"].get("title"):
                    raise errors.invalid("A condition needs a title, and version 3 of the policy.")
            if not binding["role"].startswith("roles/") and binding["role"] not in self.world.resources:
                raise errors.invalid(f"Role ({binding['role']}) does not exist in the resource's hierarchy.")
            for kind, _colon, email in (member.partition(":") for member in binding["members"]):
                if (
                    kind == "serviceAccount"
                    and f"projects/{PROJECT}/serviceAccounts/{email}" not in self.world.resources
                ):
                    raise errors.invalid(f"Service account {email} does not exist.")
        self.access.policy = {**policy, "etag": self.world.fingerprint()}
        return self.access.policy

    def projects_testIamPermissions(self, call):
        if len(call.body["permissions"]) > 100:
            raise errors.invalid("At most 100 permissions can be tested at once.")
        return {"permissions": [name for name in call.body["permissions"] if self.access.holds(call.email, name)]}

    def users_getLoginProfile(self, call):
        if call.path.split("/")[1].removesuffix(":importSshPublicKey") != call.email:
            raise errors.GoogleError(403, "forbidden", "End user credentials must match the user specified.")
        keys = {hashlib.sha256(key.encode()).hexdigest(): {"key": key} for key in self.login_keys.get(call.email, ())}
        accounts = [{"primary": True, "username": login_name(call.email)}] if keys else []
        return {"name": "1", "posixAccounts": accounts, "sshPublicKeys": keys}

    def users_importSshPublicKey(self, call):
        self.login_keys.setdefault(call.email, []).append(call.body["key"])
        self.on_login_key()
        return {"loginProfile": self.users_getLoginProfile(call)}


def login_name(email):
    return f"sa_{int(hashlib.sha256(email.encode()).hexdigest()[:12], 16)}"
