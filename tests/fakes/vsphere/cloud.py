"""One vCenter with a cluster of GPU hosts and a content library.

From Cluster API's vSphere provider (clone.go, gpu-pci.md): cloud-init prefers a template's vApp options to `guestinfo`,
dynamic passthrough needs virtual hardware 17, and a datastore in maintenance takes no VM.
"""

import base64
import ssl
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator
from pyVmomi import vim, vmodl

from tests.fakes import cloud_init
from tests.fakes.common.cloud import API_KEY, FakeCloud
from tests.fakes.common.server import Refusal, route
from tests.fakes.vsphere import inventory, wire

Collector = vmodl.query.PropertyCollector
USERNAME = "ops@vsphere.local"


class FakeVSphere(FakeCloud):
    name = "vsphere"
    unauthorized = Refusal(500, vim.fault.InvalidLogin(msg="Cannot complete login."))
    expired = Refusal(
        500, vim.fault.NotAuthenticated(msg="No session.", object=inventory.ROOT, privilegeId="System.View")
    )
    forbidden = Refusal(
        500, vim.fault.NoPermission(msg="Denied.", object=inventory.ROOT, privilegeId="VirtualMachine.Inventory.Delete")
    )
    not_found = Refusal(500, vmodl.fault.ManagedObjectNotFound(msg="It is gone.", obj=inventory.TEMPLATE))
    rate_limited = Refusal(503, "Service Unavailable")

    def __init__(self, bed=None):
        super().__init__()
        self.bed = bed
        self.ca_file = Path(self._folder.name, "vcenter.pem")
        self.ca_file.write_bytes(wire.certificate())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.ca_file)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self._server.RequestHandlerClass = wire.Handler
        self.session = "session-1"
        self.templates = {"item-1": "ubuntu"}
        self.obeys_shutdown = True
        self.fixed = {each: dict(properties) for each, properties in inventory.FIXED.items()}
        self.temporary = {}  # tasks and views
        self.pages = {}

    @property
    def environment(self):
        login = {"VMWARE_HOST": "127.0.0.1", "VMWARE_USER": USERNAME, "VMWARE_PASSWORD": API_KEY}
        return {**login, "VMWARE_PORT": str(self._server.server_port)}

    @property
    def settings(self):
        return {"ca_file": str(self.ca_file)}

    def offer(self):
        return Offer(Place("vsphere", "127.0.0.1", "compute"), None, 4, 16, Accelerator("A100-80GB"), price=0.0)

    def next_offer(self):
        self.fixed |= inventory.SPARE
        return replace(self.offer(), place=Place("vsphere", "127.0.0.1", "spare"))

    def invented_error(self, status, code):
        """SOAP has one status for all faults."""
        return Refusal(500, vim.fault.VimFault(msg=code))

    def add_foreign_machine(self, name, gpus=()):
        data = {"host": inventory.HOSTS[0], "options": {}, "gpus": list(gpus), "wants": 0}
        return self.add_machine(name, data, f"vm-{next(self.numbers)}").id

    def authenticate(self, request):
        if request.path in ("/Login", "/Session/create"):
            if request.headers["password"] != API_KEY:
                raise self.unauthorized
        elif request.path != "/RetrieveServiceContent" and request.headers["session"] != self.session:
            raise self.expired

    def _objects(self):
        objects = {**self.fixed, **self.temporary}
        for machine in self.listed():
            objects[vim.VirtualMachine(machine.id)] = self._vm(machine)
        for host in (each for each in self.fixed if isinstance(each, vim.HostSystem)):
            vms = [vim.VirtualMachine(each.id) for each in self.listed() if each.data["host"] == host]
            objects[host] = {**objects[host], "vm": vms}
        return objects

    def _vm(self, machine):
        card, nic = vim.vm.device.VirtualPCIPassthrough, vim.vm.GuestInfo.NicInfo
        backings = [card.DynamicBackingInfo(deviceName="", assignedId=id) for id in machine.data["gpus"]]
        nets = [
            nic(deviceConfigId=-1, connected=True, ipAddress=["172.17.0.1"]),
            nic(deviceConfigId=4000, connected=True, ipAddress=["fe80::1", machine.ip]),
        ]
        return {
            "name": machine.name,
            "runtime.powerState": "poweredOn" if machine.running else "poweredOff",
            "runtime.connectionState": "connected",
            "config.createDate": datetime.fromtimestamp(machine.created_at, UTC),
            "config.extraConfig": [vim.option.OptionValue(key=k, value=v) for k, v in machine.data["options"].items()],
            "config.hardware.device": [card(key=13000, backing=backing) for backing in backings],
            "guest.net": nets if machine.running else [],
        }

    def _task(self, fault=None):
        task = vim.Task(f"task-{next(self.numbers)}")
        self.temporary[task] = {"info.state": "error" if fault else "success", "info.error": fault}
        return task

    def _this(self, request):
        return self.machine(request.body["_this"]._moId)

    def _page(self, items):
        page, more = self.page(items, 0, 100)
        token = str(next(self.numbers)) if more else None
        self.pages[token] = items[len(page) :]
        return Collector.RetrieveResult(objects=page, token=token) if page else None

    @route("POST", "/RetrieveServiceContent", "read")
    def service_content(self, request):
        return inventory.service_content()

    @route("POST", "/Login", "read")
    def login(self, request):
        assert request.body["userName"] == USERNAME
        words = dict.fromkeys(("key", "userName", "fullName", "locale", "messageLocale"), "en")
        times = dict.fromkeys(("loginTime", "lastActiveTime"), datetime.now(UTC))
        return vim.UserSession(**words, **times, extensionSession=False)

    @route("POST", "/CreateContainerView", "read")
    def create_view(self, request):
        assert request.body["container"] == inventory.ROOT and request.body["recursive"]
        view = vim.view.ContainerView(f"view-{next(self.numbers)}")
        self.temporary[view] = {"type": tuple(request.body["type"])}
        return view

    @route("POST", "/DestroyView", "read")
    def destroy_view(self, request):
        del self.temporary[request.body["_this"]]

    @route("POST", "/FindByInventoryPath", "read")
    def find_by_path(self, request):
        return inventory.TEAM_FOLDER if request.body["inventoryPath"] == "lab/vm/team" else None

    @route("POST", "/RetrievePropertiesEx", "read")
    def retrieve(self, request):
        (wanted,), objects, chosen = request.body["specSet"], self._objects(), []
        (properties,) = wanted.propSet
        for start in wanted.objectSet:
            if start.obj not in objects:
                raise self.not_found
            for step in start.selectSet:
                assert (step.type, step.path, start.skip) == (vim.view.ContainerView, "view", True)
                chosen += [each for each in objects if isinstance(each, objects[start.obj]["type"])]
            chosen += [] if start.skip else [start.obj]
        items = []
        for each in chosen:
            assert isinstance(each, properties.type)
            values = {
                path: inventory.typed(properties.type, path, objects[each].get(path)) for path in properties.pathSet
            }
            found = [vmodl.DynamicProperty(name=path, val=value) for path, value in values.items() if value is not None]
            items.append(Collector.ObjectContent(obj=each, propSet=found))
        return self._page(items)

    @route("POST", "/ContinueRetrievePropertiesEx", "read")
    def retrieve_more(self, request):
        return self._page(self.pages.pop(request.body["token"]))

    @route("POST", "/CloneVM_Task", "create")
    def clone(self, request):
        name, spec = request.body["name"], request.body["spec"]
        assert (
            request.body["_this"] == inventory.TEMPLATE and not spec.template and not spec.powerOn and len(name) <= 80
        )
        assert spec.location.pool and spec.config.memoryMB % 4 == 0
        assert not self.fixed[spec.location.host]["runtime.inMaintenanceMode"]
        if self.fixed[spec.location.datastore].get("summary.maintenanceMode") == "inMaintenance":
            return self._task(vim.fault.InvalidState(msg="The datastore is in maintenance mode."))
        if any(machine.name == name for machine in self.machines.values()):
            return self._task(vim.fault.DuplicateName(msg="The name exists.", name=name, object=inventory.TEMPLATE))
        if self.is_full:
            return self._task(vim.fault.NoDiskSpace(msg="Insufficient disk space.", file=name, datastore="shared"))
        cards = [change.device for change in spec.config.deviceChange if change.operation == "add"]
        if cards and int(self.fixed[inventory.TEMPLATE]["config.version"].removeprefix("vmx-")) < 17:
            return self._task(vim.fault.DeviceNotSupported(msg="The device is not supported.", device="PCI device"))
        for card in cards:
            (allowed,) = card.backing.allowedDevice
            assert (allowed.vendorId, allowed.deviceId) == (inventory.NVIDIA, inventory.A100)
            assert spec.config.memoryReservationLockedToMax
        options = {option.key: option.value for option in spec.config.extraConfig}
        assert options["guestinfo.userdata.encoding"] == "base64"
        script = cloud_init.as_script(base64.b64decode(options["guestinfo.userdata"]))
        script = script if spec.config.vAppConfigRemoved else None  # the template was made from an OVA
        data = {"host": spec.location.host, "options": options, "gpus": [], "wants": len(cards), "script": script}
        # A test machine boots as it is made, so the first power-on only reveals it.
        self.add_machine(name, data, f"vm-{next(self.numbers)}", boot_script=script).running = False
        return self._task()

    @route("POST", "/PowerOnVM_Task")
    def power_on(self, request):
        machine = self._this(request)
        if machine.running:
            return self._task(vim.fault.InvalidPowerState(msg="It is on.", existingState="poweredOn"))
        neighbours = [
            each for each in self.machines.values() if each.running and each.data["host"] == machine.data["host"]
        ]
        free = [id for id in inventory.GPU_IDS if not any(id in each.data["gpus"] for each in neighbours)]
        if len(free) < machine.data["wants"]:
            return self._task(vim.fault.InsufficientResourcesFault(msg="No free device."))
        if machine.data.get("has_run"):
            self.set_power(machine.id, True)
        machine.running = machine.data["has_run"] = True
        machine.data["gpus"] = free[: machine.data["wants"]]
        return self._task()

    @route("POST", "/PowerOffVM_Task")
    def power_off(self, request):
        if not self._this(request).running:
            return self._task(vim.fault.InvalidPowerState(msg="It is off.", existingState="poweredOff"))
        self.set_power(self._this(request).id, False)
        return self._task()

    @route("POST", "/ShutdownGuest")
    def shut_down(self, request):
        if self.obeys_shutdown:
            self.set_power(self._this(request).id, False)

    @route("POST", "/ReconfigVM_Task")
    def reconfigure(self, request):
        self._this(request).data["options"].update({each.key: each.value for each in request.body["spec"].extraConfig})
        return self._task()

    @route("POST", "/Destroy_Task", "delete")
    def destroy(self, request):
        if self._this(request).running:
            return self._task(vim.fault.InvalidPowerState(msg="It is on.", existingState="poweredOn"))
        self.remove_machine(self._this(request).id)
        return self._task()

    @route("POST", "/Session/create", "read")
    def create_session(self, request):
        return self.session

    @route("POST", "/Session/delete", "read")
    def delete_session(self, request):
        return None

    @route("POST", "/Item/find", "read")
    def find_items(self, request):
        spec = request.body["spec"]
        assert spec.type == "vm-template"
        return [id for id, name in self.templates.items() if spec.name in (None, name)]

    @route("POST", "/LibraryItems/get", "read")
    def get_template(self, request):
        from com.vmware.vcenter.vm_template_client import LibraryItems as Items

        assert request.body["template_library_item"] in self.templates
        hardware = (Items.CpuInfo(2, 1), Items.MemoryInfo(2048), Items.VmHomeStorageInfo("datastore-21"), {}, {})
        return Items.Info("UBUNTU_64", *hardware, inventory.TEMPLATE._moId)
