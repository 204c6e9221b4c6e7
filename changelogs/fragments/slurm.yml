major_changes:
  - >-
    The provider ``slurm`` runs a cluster as a Slurm allocation, without root, through a login node. A task that also
    allows a cloud goes there when Slurm has no room, or waits in the queue with ``sky_retry_for``.
minor_changes:
  - >-
    ``config.slurm`` in a task file is now read. It used to be ignored with a warning.
