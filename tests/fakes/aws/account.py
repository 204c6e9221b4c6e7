"""One AWS account: who calls, what they may do, which faults strike, and which service answers."""

import itertools
import json
import threading
from dataclasses import dataclass

from moto.iam.models import iam_backends

from tests.fakes.aws import images, policy
from tests.fakes.aws.ec2 import QUOTAS, Ec2
from tests.fakes.aws.wire import Refusal, ask_moto

USER_KEY = "AKIAFAKEUSER00000000"
_NUMBERS = itertools.count(100000000001)
_NOT_ALLOWED = {"ec2": "UnauthorizedOperation", "iam": "AccessDenied", "sts": "AccessDenied", "s3": "AccessDenied"}
_BAD_KEY = {
    "ec2": "AuthFailure",
    "iam": "InvalidClientTokenId",
    "sts": "InvalidClientTokenId",
    "s3": "InvalidAccessKeyId",
}
_EXPIRED = {"ec2": "RequestExpired", "iam": "ExpiredToken", "sts": "ExpiredToken", "s3": "ExpiredToken"}


@dataclass(frozen=True)
class Call:
    action: str
    region: str
    params: dict
    by_machine: str | None = None  # the id of the instance whose identity signed it

    @property
    def writes(self):
        reads = self.action.split(":")[1].startswith(("Describe", "List", "Get"))
        return not reads and not self.params.get("DryRun")


@dataclass
class Fault:
    action: str
    code: str | None  # None: the call works and its reply is lost
    times: int | None
    message: str = ""
    region: str | None = None


class Account:
    regions = ("us-east-1", "us-east-2", "us-west-2")

    def __init__(self, bed):
        self.id = str(next(_NUMBERS))
        self.bed, self.url = bed, None
        self.lock = threading.RLock()
        self.calls = []
        self.permissions_used = set()
        self.user_policy = None  # an IAM policy document; None allows everything
        self.quotas = {}  # vCPUs by (region, code); others are ample
        self.listing_lag = 0.0
        self.transition_seconds = 0.0
        self.page_size = 1000
        self._regions = {}
        self.heal()

    def heal(self):
        self.faults, self.capacity, self.over_quota = [], {}, set()
        self.machine_credentials_expired = False

    def ec2(self, region):
        if region not in self._regions:
            self._regions[region] = Ec2(self, region)
        return self._regions[region]

    @property
    def iam(self):
        return iam_backends[self.id]["global"]

    def every_instance(self):
        with self.lock:
            return [instance for ec2 in self._regions.values() for instance in ec2.instances.values()]

    def profile(self, reference):
        return self.iam.instance_profiles.get((reference.get("Name") or reference.get("Arn", "")).split("/")[-1])

    def role_in(self, reference):
        profile = self.profile(reference)
        return profile.roles[0] if profile and profile.roles else None

    def iam_arn(self, kind, name, path=None):
        known = self.iam.instance_profiles.values() if kind == "instance-profile" else self.iam.roles.values()
        path = path or next((one.path for one in known if one.name == name), None)
        # IAM says that an entity is missing to anyone who might have had rights on it.
        return f"arn:aws:iam::{self.id}:{kind}{path or '/skylaunch/'}{name}"

    def machine_environment(self):
        return {"AWS_ENDPOINT_URL": self.url, "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url}

    def page(self, items, token, most):
        start = int(token or 0)
        end = start + min(most or self.page_size, self.page_size)
        return items[start:end], str(end) if end < len(items) else None

    def room(self, ec2, zone, least, most):
        """How many more instances the zone takes."""
        if ec2.region in self.over_quota:
            raise Refusal(
                "VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit of 0."
            )
        limit = self.capacity.get(zone, self.capacity.get(ec2.region))
        running = sum(one.zone == zone and one.state != "stopped" for one in ec2.living())
        if limit is not None and limit - running < least:
            raise Refusal("InsufficientInstanceCapacity", f"We currently do not have sufficient capacity in {zone}.")
        return most if limit is None else min(most, limit - running)

    def admit(self, key, service, action, region, params):
        """Records the call, and refuses it as AWS or a fault would. Returns it, and whether its reply is to be lost."""
        machine = next((one for one in self.every_instance() if key == self.key_of(one)), None)
        call = Call(action, region, params, machine and machine.id)
        self.calls.append(call)
        if not (machine or key == USER_KEY) or (service != "s3" and region not in self.regions):
            raise Refusal(
                _BAD_KEY.get(service, "UnrecognizedClientException"), "The credentials could not be validated"
            )
        if machine and self.machine_credentials_expired:
            raise Refusal(_EXPIRED.get(service, "ExpiredTokenException"), "Request has expired.")
        document = self._policy_of(machine) if machine else self.user_policy
        for needed, resource, context in policy.needs(self, call) if document else []:
            if not policy.allows(document, needed, resource, context):
                raise self._not_allowed(service, needed)
            self.permissions_used.add(needed)
        for fault in self.faults:
            if fault.action in ("*", action) and fault.region in (None, region) and fault.times != 0:
                fault.times = fault.times and fault.times - 1
                if fault.code is None:
                    return call, True
                raise (
                    self._not_allowed(service, action) if fault.code == "denied" else Refusal(fault.code, fault.message)
                )
        return call, False

    @staticmethod
    def key_of(instance):
        return "ASIA" + instance.id[2:].upper()

    def _policy_of(self, machine):
        role = self.role_in(machine.request.get("IamInstanceProfile", {}))
        texts = role.policies.values() if role else []
        return {"Statement": [statement for text in texts for statement in json.loads(text)["Statement"]]}

    def _not_allowed(self, service, action):
        message = f"You are not authorized to perform: {action} because no identity-based policy allows it."
        return Refusal(_NOT_ALLOWED.get(service, "AccessDeniedException"), message)

    def answer(self, call):
        (service, name), params = call.action.split(":"), call.params
        if service == "ec2":
            return self.ec2(call.region).answer(name, params)
        if service == "iam":
            return self._answer_iam(name, params)
        if call.action == "sts:GetCallerIdentity":
            who = (
                f"sts::{self.id}:assumed-role/node/{call.by_machine}" if call.by_machine else f"iam::{self.id}:user/ada"
            )
            return {"Account": self.id, "Arn": f"arn:aws:{who}", "UserId": "AIDAFAKE"}
        if call.action == "servicequotas:GetServiceQuota":
            if params["ServiceCode"] != "ec2" or (code := params["QuotaCode"]) not in QUOTAS:
                raise Refusal("NoSuchResourceException")
            return {"Quota": {"QuotaName": QUOTAS[code][0], "Value": self.quotas.get((call.region, code), 4096.0)}}
        if call.action == "ssm:GetParameter":
            if not (image := images.image_id(call.region, params["Name"])):
                raise Refusal("ParameterNotFound")
            return {"Parameter": {"Name": params["Name"], "Type": "String", "Value": image}}
        if call.action == "ec2-instance-connect:SendSSHPublicKey":
            instance = self.ec2(call.region).instances.get(params["InstanceId"])
            if not instance or instance.state != "running":
                raise Refusal("EC2InstanceStateInvalidException")
            instance.admit_for_a_minute(params["InstanceOSUser"], params["SSHPublicKey"])
            return {"Success": True}
        raise Refusal("InvalidAction", f"The fake does not know {call.action}")

    def _answer_iam(self, name, params):
        if name in ("ListRoles", "ListInstanceProfiles"):
            field = name.removeprefix("List")
            everything = ask_moto(self.id, None, f"iam:{name}", {"MaxItems": 1000})[field]
            found = [one for one in everything if one["Path"].startswith(params.get("PathPrefix", "/"))]
            page, marker = self.page(found, params.get("Marker"), params.get("MaxItems", 100))
            return {field: page, "IsTruncated": bool(marker), "Marker": marker}
        if name == "RemoveRoleFromInstanceProfile" and not self.role_in({"Name": params["InstanceProfileName"]}):
            raise Refusal("NoSuchEntity", "The role is not in the instance profile")
        if name == "PutRolePolicy" and len("".join(params["PolicyDocument"].split())) > 10240:
            raise Refusal("LimitExceeded", "Maximum policy size of 10240 bytes exceeded")
        return ask_moto(self.id, None, f"iam:{name}", params)
