import pytest

from tests.fakes.slurm.cluster import SlurmCluster
from tests.prepare import apptainer
from tests.support.needs import need
from tests.testbed import store
from tests.testbed.fixtures import module_bed  # noqa: F401


@pytest.fixture(scope="module")
def module_slurm(module_bed, request):  # noqa: F811
    need(store.has("slurm"), "Slurm's image: python -m tests.prepare slurm")
    with_apptainer = getattr(request.module, "WITH_APPTAINER", False)
    need(apptainer.HOME.exists() or not with_apptainer, "Apptainer: python -m tests.prepare apptainer")
    return SlurmCluster(module_bed, getattr(request.module, "NODES", 2), with_apptainer=with_apptainer)


@pytest.fixture
def slurm(module_slurm):
    """Its queue is emptied afterwards."""
    yield module_slurm
    print(module_slurm.logs())
    module_slurm.clear()
