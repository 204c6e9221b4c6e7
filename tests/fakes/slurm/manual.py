"""The Slurm test cluster, for trying a launch by hand."""

from contextlib import contextmanager

from tests.fakes.slurm.cluster import SlurmCluster


@contextmanager
def serve(bed):
    """Yields the environment that points at it. Its machines end with the test bed."""
    yield SlurmCluster(bed).environment()
