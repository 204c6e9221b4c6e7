"""Spares a launch the install of Ray, in tests that are about something else."""

import os

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import pins, stages
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout, default_root

from tests.prepare._runtime_image import FOLDER, PYTHON_VERSION
from tests.support.ansible import USER
from tests.support.needs import need
from tests.testbed import store


def move_into_place(installed, home, key):
    layout = Layout(home / default_root(key).removeprefix("~/"))
    layout.root.parent.mkdir(mode=0o700)
    installed.rename(layout.root)
    layout.root.chmod(0o700)
    stages.mark_done(layout, "uv", stages.digest_of(pins.UV))
    stages.mark_done(layout, "python", stages.digest_of(PYTHON_VERSION))
    owner = home.stat()
    for path in (layout.root.parent, layout.root, layout.stages, *layout.stages.iterdir()):
        os.chown(path, owner.st_uid, owner.st_gid)


def boot_with_runtime(bed, cluster):
    """From now on, the bed's machines come with the runtime of a `Controller`'s cluster of that name."""
    need(store.has("runtime"), "the machines' images: python -m tests.prepare testbed")
    add = bed.add

    def add_with_runtime(name=None, image="prepared", **options):
        if image != "prepared":
            return add(name, image, **options)
        machine = add(name, "runtime", **options)
        home = machine.path("/root" if machine.user == "root" else f"/home/{machine.user}")
        move_into_place(machine.path(FOLDER), home, ClusterId(USER, cluster).key)
        return machine

    bed.add = add_with_runtime
