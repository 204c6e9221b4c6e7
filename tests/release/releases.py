"""Released commits, unpacked from this repository's history, and controllers that run them."""

import copy
import subprocess

from tests.support.needs import need
from tests.support.paths import REPOSITORY

RELEASES = ["9343784"]
_SHIPPED = ["galaxy.yml", "meta", "plugins", "roles", "playbooks", "templates", "awx", ":!playbooks/collections"]


def unpack(commit, folder):
    """Returns the collection's own folder, three levels below `folder`."""
    packed = subprocess.run(["git", "archive", commit, *_SHIPPED], cwd=REPOSITORY, capture_output=True, check=False)
    need(packed.returncode == 0, f"the commit {commit} (git fetch --unshallow)")
    collection = folder / "ansible_collections" / "skylaunch" / "cluster"
    collection.mkdir(parents=True)
    subprocess.run(["tar", "--extract", "--directory", collection], input=packed.stdout, check=True)
    return collection


def only(collection):
    """The environment in which Ansible sees no other copy of the collection."""
    return {"ANSIBLE_COLLECTIONS_PATH": str(collection.parents[2]), "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}


def before_upgrade(controller, collection):
    """The same controller, with the same home, while it still had the release."""
    earlier = copy.copy(controller)
    earlier.env = {**controller.env, **only(collection)}
    return earlier
