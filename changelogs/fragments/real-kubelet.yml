minor_changes:
  - On Kubernetes, a launch says why a node is slow to start a pod, such as a volume that can't be mounted. For that,
    the namespace role needs the optional right to list events.
bugfixes:
  - The text ``"false"`` no longer counts as true in ``config.gcp.prioritize_reservations``,
    ``config.gcp.use_machine_identity`` and ``config.ibm.use_instance_identity``.
  - A node that loses Skylaunch's code between two logins now fails with the cause. The code was sent again without end.
