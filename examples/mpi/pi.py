"""Each process adds up its share of the integral of 4 / (1 + x²) from 0 to 1, which is pi."""

from mpi4py import MPI

STEPS = 1_000_000

world = MPI.COMM_WORLD
share = sum(4 / (1 + ((step + 0.5) / STEPS) ** 2) for step in range(world.rank, STEPS, world.size)) / STEPS
total = world.allreduce(share)
hosts = world.gather(MPI.Get_processor_name())
if world.rank == 0:
    print(f"pi is {total:.9f}, from {' and '.join(hosts)}")
