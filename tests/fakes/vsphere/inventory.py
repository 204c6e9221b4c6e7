"""The objects of a small vCenter, and its property collector's check of paths against pyvmomi's types."""

from pyVmomi import vim

ROOT, VM_FOLDER, HOST_FOLDER, TEAM_FOLDER = (vim.Folder(f"group-{name}") for name in ("d1", "v3", "h4", "v9"))
DATACENTER, CLUSTER = vim.Datacenter("datacenter-2"), vim.ClusterComputeResource("domain-c7")
HOSTS = [vim.HostSystem(f"host-{number}") for number in (10, 11, 12)]  # the last is in maintenance
SPARE_CLUSTER, SPARE_HOST = vim.ClusterComputeResource("domain-c13"), vim.HostSystem("host-14")
SMALL_STORE, LARGE_STORE = vim.Datastore("datastore-20"), vim.Datastore("datastore-21")
TEMPLATE = vim.VirtualMachine("vm-30")
GPU_IDS = [f"0000:{bus:02x}:00.0" for bus in range(0x3B, 0x3F)]
NVIDIA, A100 = 0x10DE, 0x20B5


def _card(id, class_id, name):
    numbers = dict.fromkeys(("bus", "slot", "function", "subVendorId", "subDeviceId"), 0)
    return vim.host.PciDevice(
        id=id, classId=class_id, vendorId=NVIDIA, deviceId=A100, vendorName="NVIDIA", deviceName=name, **numbers
    )


def _host(host):
    cards = [_card(id, 0x0302, "GA100 [A100 PCIe 80GB]") for id in GPU_IDS] + [_card("0000:5e:00.0", 0x0200, "X710")]
    flags = dict.fromkeys(("passthruEnabled", "passthruCapable", "passthruActive"), True)
    return {
        "name": f"esx{host._moId[-2:]}",
        "parent": CLUSTER,
        "datastore": [SMALL_STORE, LARGE_STORE],
        "runtime.connectionState": "connected",
        "runtime.inMaintenanceMode": host == HOSTS[-1],
        "hardware.cpuInfo.numCpuThreads": 32,
        "hardware.memorySize": 256 * 2**30,
        "hardware.pciDevice": cards,
        "config.pciPassthruInfo": [vim.host.PciPassthruInfo(id=c.id, dependentDevice=c.id, **flags) for c in cards],
        "summary.quickStats.overallMemoryUsage": 16 * 1024,
    }


FIXED = {
    DATACENTER: {"parent": ROOT, "vmFolder": VM_FOLDER},
    HOST_FOLDER: {"parent": DATACENTER},
    CLUSTER: {"name": "compute", "parent": HOST_FOLDER, "resourcePool": vim.ResourcePool("resgroup-8")},
    SMALL_STORE: {"name": "local", "summary.accessible": True, "summary.freeSpace": 2**39},
    LARGE_STORE: {"name": "shared", "summary.accessible": True, "summary.freeSpace": 2**43},
    TEMPLATE: {
        "name": "ubuntu",
        "config.version": "vmx-19",
        "config.firmware": "efi",
        "config.hardware.device": [vim.vm.device.VirtualDisk(key=2000, capacityInKB=20 * 2**20)],
    },
    **{host: _host(host) for host in HOSTS},
}
SPARE = {
    SPARE_CLUSTER: {"name": "spare", "parent": HOST_FOLDER, "resourcePool": vim.ResourcePool("resgroup-15")},
    SPARE_HOST: {**_host(SPARE_HOST), "parent": SPARE_CLUSTER},
}


def service_content():
    words = ("name", "fullName", "vendor", "version", "build", "osType", "apiType", "apiVersion")
    return vim.ServiceInstanceContent(
        rootFolder=ROOT,
        propertyCollector=vim.PropertyCollector("propertyCollector"),
        viewManager=vim.view.ViewManager("ViewManager"),
        sessionManager=vim.SessionManager("SessionManager"),
        searchIndex=vim.SearchIndex("SearchIndex"),
        about=vim.AboutInfo(**dict.fromkeys((*words, "productLineId"), "fake")),
    )


def typed(kind, path, value):
    """`value` in the type that `path` has in a `kind` of object. Fails on a path that does not exist."""
    for name in path.split("."):
        kind = kind._GetPropertyInfo(name).type
    return value if value is None or isinstance(value, kind) else kind(value)
