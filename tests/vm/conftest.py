import pytest

from tests.support.needs import need
from tests.testbed import qemu, store
from tests.testbed.bed import Testbed
from tests.testbed.fixtures import need_testbed


@pytest.fixture(scope="module")
def vm_bed():
    need_testbed()
    need(qemu.can_run_here(), f"an x86-64 host with the packages {' '.join(qemu.PACKAGES)}")
    need(store.has("vm"), "the virtual machines' image: python -m tests.prepare vm")
    with Testbed(virtual=True) as bed:
        yield bed
