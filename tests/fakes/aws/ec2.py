"""EC2 in one region: moto, with what it lacks taken from the EC2 API Reference. Each method is an operation."""

import base64
import time
import uuid
from fnmatch import fnmatchcase

from moto.ec2.models import ec2_backends

from tests.fakes import cloud_init
from tests.fakes.aws import images
from tests.fakes.aws.instance import STATE_CODES, Instance
from tests.fakes.aws.virtual import VirtualInstance
from tests.fakes.aws.volumes import Volumes
from tests.fakes.aws.wire import Refusal, ask_moto


def _tags(params, kind):
    return [tag for item in params.get("TagSpecifications", []) if item["ResourceType"] == kind for tag in item["Tags"]]


def _with_tags(resources, params):
    def matches(resource, wanted):
        tags = {tag["Key"]: tag["Value"] for tag in resource["Tags"]}
        if wanted["Name"] == "tag-key":
            return bool(set(wanted["Values"]) & set(tags))
        assert wanted["Name"].startswith("tag:"), wanted
        return tags.get(wanted["Name"][4:]) in wanted["Values"]

    return [one for one in resources if all(matches(one, wanted) for wanted in params.get("Filters", []))]


# For each: its name, and the types that it counts.
QUOTAS = {
    "L-DB2E81BA": ("Running On-Demand G and VT instances", "g"),
    "L-3819A6DF": ("All G and VT Spot Instance Requests", "spot g"),
    "L-417A185B": ("Running On-Demand P instances", "p"),
    "L-1216C47A": ("Running On-Demand Standard (A, C, D, H, I, M, R, T, Z) instances", ""),
}


def quota_code(params):
    kind = "spot " * (params.get("InstanceMarketOptions", {}).get("MarketType") == "spot") + params["InstanceType"]
    return next(code for code, (_name, start) in QUOTAS.items() if kind.startswith(start))


class Ec2(Volumes):
    def __init__(self, account, region):
        super().__init__()
        self.account, self.region = account, region
        self.instances, self.addresses, self.placement_groups, self.reservations, self.tokens = {}, {}, {}, {}, {}
        self.images = images.in_region(region)

    @property
    def backend(self):
        return ec2_backends[self.account.id][self.region]

    def answer(self, name, params):
        if params.get("DryRun"):
            if name == "RunInstances":  # it judges the request, and neither quota nor capacity
                self._check_launch(params, params.get("NetworkInterfaces", []))
            raise Refusal("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
        own = getattr(self, name, None)
        return own(params) if own else self.moto(name, **params)

    def moto(self, name, **params):
        return ask_moto(self.account.id, self.region, f"ec2:{name}", params)

    def tags_of(self, resource):
        if own := self.addresses.get(resource) or self.placement_groups.get(resource):
            return {tag["Key"]: tag["Value"] for tag in own["Tags"]}
        for instance in self.instances.values():
            if instance.interface == resource:
                return {tag["Key"]: tag["Value"] for tag in _tags(instance.request, "network-interface")}
        return dict(self.backend.tags.get(resource, {}))

    def tag_context(self, resource):
        return {f"aws:ResourceTag/{name}": value for name, value in self.tags_of(resource).items()}

    def living(self):
        return [instance for instance in self.instances.values() if instance.state != "terminated"]

    def arrive(self, instance, state):
        verb = {"running": "Start", "stopped": "Stop", "terminated": "Terminate"}[state]
        self.moto(f"{verb}Instances", InstanceIds=[instance.id])
        for address in self.addresses.values():
            if state == "terminated" and address.get("InstanceId") == instance.id:
                del address["InstanceId"], address["AssociationId"], address["NetworkInterfaceId"]

    def _find(self, ids):
        if unknown := [one for one in ids if one not in self.instances]:
            raise Refusal("InvalidInstanceID.NotFound", f"The instance IDs '{', '.join(unknown)}' do not exist")
        return [self.instances[one] for one in ids]

    def _described(self, description):
        instance = self.instances[description["InstanceId"]]
        description["State"] = {"Name": instance.state, "Code": STATE_CODES[instance.state]}
        description.update(PrivateIpAddress=instance.ip, PublicIpAddress=instance.public_ip)
        description["NetworkInterfaces"] = [
            {"NetworkInterfaceId": instance.interface, "Attachment": {"DeviceIndex": 0, "NetworkCardIndex": 0}}
        ]
        if profile := self.account.profile(instance.request.get("IamInstanceProfile", {})):
            description["IamInstanceProfile"] = {"Arn": profile.arn}
        return description

    def DescribeRegions(self, params):
        return {"Regions": [{"RegionName": name} for name in self.account.regions]}

    def DescribeAvailabilityZones(self, params):
        zones = self.moto("DescribeAvailabilityZones", **params)["AvailabilityZones"]
        return {"AvailabilityZones": zones[:3]}

    def DescribeImages(self, params):
        if "ImageIds" not in params:
            (name,) = next(one["Values"] for one in params["Filters"] if one["Name"] == "name")
            found = [
                image
                for image in self.images.values()
                if fnmatchcase(image["Name"], name)
                and image.get("ImageOwnerAlias") in params.get("Owners", [image.get("ImageOwnerAlias")])
                and (params.get("IncludeDeprecated") or "DeprecationTime" not in image)
            ]
            return {"Images": found}
        if unknown := set(params["ImageIds"]) - set(self.images):
            raise Refusal("InvalidAMIID.NotFound", f"The image id '{sorted(unknown)}' does not exist")
        return {"Images": [self.images[one] for one in params["ImageIds"]]}

    def DescribeInstances(self, params):
        wanted = params.get("Filters", [])
        states = next((one["Values"] for one in wanted if one["Name"] == "instance-state-name"), STATE_CODES)
        others = {one["Name"]: one["Values"] for one in wanted if one["Name"] != "instance-state-name"}
        matching = {one.id for group in self.backend.describe_instances(filters=others) for one in group.instances}
        ids = [
            instance.id
            for instance in self._find(params.get("InstanceIds") or list(self.instances))
            if instance.id in matching and instance.state in states and time.monotonic() >= instance.listed_from
        ]
        page, token = self.account.page(ids, params.get("NextToken"), params.get("MaxResults"))
        groups = self.moto("DescribeInstances", InstanceIds=page)["Reservations"] if page else []
        for group in groups:
            group["Instances"] = [self._described(one) for one in group["Instances"]]
        return {"Reservations": groups, "NextToken": token}

    def DescribeSecurityGroups(self, params):
        groups = self.moto("DescribeSecurityGroups", Filters=params.get("Filters", []))["SecurityGroups"]
        page, token = self.account.page(groups, params.get("NextToken"), params.get("MaxResults"))
        return {"SecurityGroups": page, "NextToken": token}

    def RunInstances(self, params):
        cards = params.get("NetworkInterfaces", [])
        zone = self.backend.get_subnet(cards[0]["SubnetId"]).availability_zone if cards else f"{self.region}a"
        token = (zone, params.get("ClientToken") or uuid.uuid4().hex)  # with a subnet, a token holds for its zone
        if token in self.tokens:
            earlier, ids = self.tokens[token]
            if earlier != params:
                raise Refusal("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent.")
            reply = self.moto("DescribeInstances", InstanceIds=ids)["Reservations"][0]
        else:
            self._check_launch(params, cards)
            if self.account.quotas.get((self.region, quota_code(params))) == 0:
                raise Refusal("VcpuLimitExceeded", "Your vCPU limit of 0 for the instance bucket is too low.")
            count = self.account.room(self, zone, params["MinCount"], params["MaxCount"])
            self._take_reservation(params, zone, count)
            known = {name: value for name, value in params.items() if name not in ("IamInstanceProfile", "UserData")}
            first_card = [{name: card[name] for name in ("DeviceIndex", "SubnetId", "Groups")} for card in cards[:1]]
            # moto forgets the IOPS, and then refuses the volume types that need them.
            disks = [
                {**one, "Ebs": {**one["Ebs"], "VolumeType": "gp3"}} for one in known.get("BlockDeviceMappings", [])
            ]
            known.update(MinCount=count, NetworkInterfaces=first_card, BlockDeviceMappings=disks)
            reply = self.moto("RunInstances", **known)
            for description in reply["Instances"]:
                kind = VirtualInstance if self.account.bed and self.account.bed.virtual else Instance
                instance = self.instances[description["InstanceId"]] = kind(self, description, params)
                instance.start()
            self.tokens[token] = params, [description["InstanceId"] for description in reply["Instances"]]
        return {**reply, "Instances": [self._described(description) for description in reply["Instances"]]}

    def _check_launch(self, params, cards):
        image = self.DescribeImages({"ImageIds": [params["ImageId"]]})["Images"][0]
        kind = self.moto("DescribeInstanceTypes", InstanceTypes=[params["InstanceType"]])["InstanceTypes"][0]
        profile = params.get("IamInstanceProfile")
        if profile and not self.account.role_in(profile):
            raise Refusal(
                "InvalidParameterValue", f"Value ({profile}) for parameter iamInstanceProfile.name is invalid."
            )
        if missing := [
            one for card in cards for one in card.get("Groups", ()) if not self.backend.get_security_group_from_id(one)
        ]:
            raise Refusal("InvalidGroup.NotFound", f"The security group '{missing[0]}' does not exist")
        if params.get("Placement", {}).get("GroupName") not in (None, *self.placement_groups):
            raise Refusal("InvalidPlacementGroup.Unknown")
        user_data = base64.b64decode(params.get("UserData", ""))
        if user_data:
            cloud_init.check(user_data)
        carriers = {
            card["NetworkCardIndex"]: card.get("InterfaceTypes") for card in kind["NetworkInfo"]["NetworkCards"]
        }
        sizes = {disk["DeviceName"]: disk["Ebs"].get("VolumeSize") for disk in params.get("BlockDeviceMappings", [])}
        least = image["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"]
        rules = {
            "The architecture of the instance type does not match that of the AMI": (
                image["Architecture"] in kind["ProcessorInfo"]["SupportedArchitectures"]
            ),
            "User data is limited to 16384 bytes": len(user_data) <= 16384,
            "The client token is too long": len(params.get("ClientToken", "")) <= 64,
            "The volume is smaller than its snapshot": (sizes.get(image["RootDeviceName"]) or least) >= least,
            "associatePublicIPAddress cannot be specified with multiple network interfaces": (
                len(cards) < 2 or not any(card.get("AssociatePublicIpAddress") for card in cards)
            ),
            "The network card does not support this interface type": all(
                card.get("InterfaceType", "interface")
                in (carriers.get(card.get("NetworkCardIndex", 0)) or ["interface"])
                for card in cards
            ),
            "A tag is too long, or there are too many": all(
                len(item["Tags"]) <= 50
                and all(len(tag["Key"]) <= 128 and len(tag["Value"]) <= 256 for tag in item["Tags"])
                for item in params.get("TagSpecifications", [])
            ),
            "A one-time spot instance cannot stop": (
                params.get("InstanceMarketOptions", {}).get("MarketType") != "spot"
                or params.get("InstanceInitiatedShutdownBehavior") != "stop"
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise Refusal("InvalidParameterCombination", message)

    def _take_reservation(self, params, zone, count):
        if target := params.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget"):
            reservation = self.reservations[target["CapacityReservationId"]]
            if reservation["AvailableInstanceCount"] < count or reservation["AvailabilityZone"] != zone:
                raise Refusal(
                    "ReservationCapacityExceeded", "The requested reservation does not have sufficient capacity."
                )
            reservation["AvailableInstanceCount"] -= count

    def _change(self, params, verb, allowed):
        chosen = self._find(params["InstanceIds"])
        for instance in chosen:
            if instance.state not in allowed:
                raise Refusal("IncorrectInstanceState", f"The instance '{instance.id}' is not in a state to {verb}.")
            if instance.spot and verb != "terminate":
                raise Refusal("UnsupportedOperation", f"'{instance.id}' belongs to a one-time Spot Instance request.")
            if verb == "start":
                self.account.room(self, instance.zone, len(chosen), len(chosen))
            if verb == "terminate" and instance.request.get("DisableApiTermination"):
                raise Refusal("OperationNotPermitted", f"The instance '{instance.id}' may not be terminated.")
        for instance in chosen:
            getattr(instance, verb)()
        return {}

    def StartInstances(self, params):
        return self._change(params, "start", ("stopped", "pending", "running"))

    def StopInstances(self, params):
        return self._change(params, "stop", ("running", "stopping", "stopped"))

    def TerminateInstances(self, params):
        return self._change(params, "terminate", STATE_CODES)

    def ModifyInstanceAttribute(self, params):
        (instance,) = self._find([params["InstanceId"]])
        if instance.spot:
            raise Refusal("UnsupportedOperation", "The attribute cannot be modified for a Spot Instance.")
        instance.ends_by = params["InstanceInitiatedShutdownBehavior"]["Value"]
        return {}

    def GetConsoleOutput(self, params):
        (instance,) = self._find([params["InstanceId"]])
        output = instance.console if instance.state == "running" else ""
        return {"InstanceId": instance.id, "Output": base64.b64encode(output.encode()).decode()}

    def DeleteSecurityGroup(self, params):
        if any(params["GroupId"] in instance.groups for instance in self.living()):
            raise Refusal("DependencyViolation", f"resource {params['GroupId']} has a dependent object")
        return self.moto("DeleteSecurityGroup", **params)

    def CreatePlacementGroup(self, params):
        if params["GroupName"] in self.placement_groups:
            raise Refusal("InvalidPlacementGroup.Duplicate")
        group = {"GroupName": params["GroupName"], "State": "available", "Tags": _tags(params, "placement-group")}
        self.placement_groups[params["GroupName"]] = group
        return {"PlacementGroup": group}

    def DescribePlacementGroups(self, params):
        return {"PlacementGroups": _with_tags(self.placement_groups.values(), params)}

    def DeletePlacementGroup(self, params):
        if any(one.request.get("Placement", {}).get("GroupName") == params["GroupName"] for one in self.living()):
            raise Refusal("InvalidPlacementGroup.InUse")
        if not self.placement_groups.pop(params["GroupName"], None):
            raise Refusal("InvalidPlacementGroup.Unknown")
        return {}

    def DescribeCapacityReservations(self, params):
        return {"CapacityReservations": list(self.reservations.values())}

    def AllocateAddress(self, params):
        allocation = f"eipalloc-{uuid.uuid4().hex[:17]}"
        self.addresses[allocation] = {"AllocationId": allocation, "Tags": _tags(params, "elastic-ip")}
        return {"AllocationId": allocation}

    def DescribeAddresses(self, params):
        return {"Addresses": _with_tags(self.addresses.values(), params)}

    def AssociateAddress(self, params):
        instance = next(one for one in self.living() if one.interface == params["NetworkInterfaceId"])
        address = self.addresses[params["AllocationId"]]
        if instance.state == "pending":
            raise Refusal("IncorrectInstanceState", "The pending instance is not in a valid state for this operation")
        if "AssociationId" in address or instance.public_ip:
            raise Refusal("Resource.AlreadyAssociated")
        address.update(
            InstanceId=instance.id, NetworkInterfaceId=instance.interface, AssociationId=f"eipassoc-{instance.id}"
        )
        return {"AssociationId": address["AssociationId"]}

    def ReleaseAddress(self, params):
        if "AssociationId" in self.addresses.get(params["AllocationId"], {}):
            raise Refusal("InvalidIPAddress.InUse")
        if not self.addresses.pop(params["AllocationId"], None):
            raise Refusal("InvalidAllocationID.NotFound")
        return {}
