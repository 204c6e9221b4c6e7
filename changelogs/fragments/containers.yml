---
bugfixes:
  - >-
    On your own hosts and on ``local``, what a job writes beside an absolute mount lands in the real folder, survives
    ``down`` and can be renamed onto an existing file. It went to a private folder that ``down`` erased; files that are
    still in such a folder are moved to the real one. An empty mount point now stands in the real folder until
    ``down``. Where the account cannot make it, writing beside the mount fails with "Read-only file system".
  - >-
    On your own hosts and on ``local``, a job fails if a folder is mounted where the machine has a file, or the reverse,
    in a folder that the account can write to.
minor_changes:
  - On Kubernetes, RunPod and Vast, ``image_id`` needs no ``docker:`` prefix.
  - >-
    Containers have ``sudo``, ``DEBIAN_FRONTEND=noninteractive``, package lists, and SSH to each other on port 10022, so
    that ``mpirun`` works. On a machine they also get ``rsync``, ``curl``, ``wget``, ``patch``, ``python`` and ``pip``
    where the image can install them. A container that an earlier version made gets all but the variable.
  - >-
    A task's volumes are mounted in its container, so what a job writes there reaches the volume. A container that an
    earlier version made for a task with volumes is made anew by the next launch; copy its results out first.
  - >-
    A job of several nodes gets ``GLOO_SOCKET_IFNAME`` where ``/etc/hosts`` gives the host's name a loopback address, so
    that PyTorch's gloo reaches the other nodes.
  - Rank 0 of a job starts after the other ranks, or after 10 s, so that it finds them running.
