"""The contract suite and the kill sweep against real Slurm, beside a job of another user that has the same name."""

import pytest

from tests.contract.suite import ApiContract, KillSweep
from tests.integration.slurm.harness import SlurmHarness

NODES = 3


@pytest.fixture
def harness(slurm, tmp_path):
    made = SlurmHarness(slurm, tmp_path)
    yield made
    made.close()


class TestSlurm(KillSweep, ApiContract):
    pass
