"""EBS volumes: moto, with the states and refusals of the EC2 API Reference. Each capitalised method is an operation."""

from tests.fakes.aws.wire import Refusal
from tests.fakes.block_disks import BlockDisks

# The link that systemd's udev rules make of a Nitro disk's model and serial number.
BY_ID = "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_"


class Volumes:
    def __init__(self):
        self.disks = BlockDisks()
        self._volume_tokens = {}
        self._passing = {}  # by id: the state that the next listing still shows

    def CreateVolume(self, params):
        zones = [zone["ZoneName"] for zone in self.DescribeAvailabilityZones({})["AvailabilityZones"]]
        if params["AvailabilityZone"] not in zones:
            raise Refusal("InvalidZone.NotFound", f"The zone '{params['AvailabilityZone']}' does not exist.")
        token = params.get("ClientToken", object())
        if token not in self._volume_tokens:
            self._volume_tokens[token] = made = self.moto("CreateVolume", **params)
            self._passing[made["VolumeId"]] = "creating"
        return {**self._volume_tokens[token], "State": "creating"}

    def DescribeVolumes(self, params):
        asked = {name: params[name] for name in ("Filters", "VolumeIds") if name in params}
        listed = self.moto("DescribeVolumes", **asked)["Volumes"]
        page, token = self.account.page(listed, params.get("NextToken"), params.get("MaxResults"))
        for volume in page:
            state = self._passing.pop(volume["VolumeId"], None)
            if state == "creating":
                volume["State"] = state
            for attachment in volume["Attachments"] if state == "attaching" else ():
                attachment["State"] = state
        return {"Volumes": page, "NextToken": token}

    def AttachVolume(self, params):
        (instance,), volume = self._find([params["InstanceId"]]), self._volume(params)
        if instance.state not in ("running", "stopped") or volume.id in self._passing:
            raise Refusal("IncorrectState", f"Instance '{instance.id}' is not 'running', or the volume is not ready.")
        if volume.attachment:
            raise Refusal("VolumeInUse", f"{volume.id} is already attached to an instance")
        if volume.availability_zone != instance.zone:
            raise Refusal("InvalidVolume.ZoneMismatch", "The volume is not in the same zone as the instance")
        if params["Device"] in self.backend.get_instance(instance.id).block_device_mapping:
            raise Refusal("InvalidParameterValue", f"Attachment point {params['Device']} is already in use")
        reply = self.moto("AttachVolume", **params)
        self._passing[volume.id] = "attaching"
        self.plug_disks(instance)
        return reply

    def ModifyVolume(self, params):
        if params["Size"] < self._volume(params).size:
            raise Refusal("InvalidParameterValue", "New size cannot be smaller than existing size")
        return self.moto("ModifyVolume", **params)

    def _volume(self, params):
        if params["VolumeId"] not in self.backend.volumes:
            raise Refusal("InvalidVolume.NotFound", f"The volume '{params['VolumeId']}' does not exist.")
        return self.backend.volumes[params["VolumeId"]]

    def plug_disks(self, instance):
        """All but the image's own, into an ordinary test machine."""
        if not (instance.machine and instance.machine.running) or self.account.bed.virtual:
            return
        of_the_image = {one["DeviceName"] for one in self.images[instance.request["ImageId"]]["BlockDeviceMappings"]}
        for device, disk in self.backend.get_instance(instance.id).block_device_mapping.items():
            if device not in of_the_image:
                volume = self.backend.volumes[disk.volume_id]
                self.disks.plug(instance.machine, volume.id, volume.size, BY_ID + volume.id.replace("-", ""))
