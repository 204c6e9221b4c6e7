bugfixes:
  - >-
    ``source ~/.bashrc`` works in ``setup`` and ``run``, and its functions, aliases and unexported variables are there.
    As in SkyPilot, ``$-`` has an ``i``.
  - >-
    ``uv pip install`` reaches the job's Python when that is conda's or the image's, and with ``--system``.
    ``sky_package_index`` wins over the node's ``/etc/pip.conf`` for a job's ``pip``.
  - A job's own variables win over those of ``~/.bashrc``.
  - >-
    The job's Python sees the machine's packages, and ``pip install --user`` works. On a newly created machine it is
    made from the image's ``python3`` from version 3.10 on, where it used to be 3.11 or later.
  - A job's ``uv pip``, and its ``pip`` on your own machines, use the index that the node's pip settings name.
  - >-
    ``conda`` is installed when a job first calls it, also from a script. ``conda activate`` works with any conda on the
    job's path.
  - >-
    The ``cloud`` in ``SKYPILOT_CLUSTER_INFO`` is spelt as in SkyPilot (``AWS``, not ``aws``). ``SKYPILOT_USER`` is set, and
    a ``SKYPILOT_TASK_ID`` under ``envs`` is kept.
  - A value under ``envs`` that is plainly a path or a short word is no longer masked, unless the word is a password.
minor_changes:
  - Nodes have ``~/sky_templates/ray/start_cluster`` and ``stop_cluster``.
  - >-
    A login has the job's ``python``, ``pip``, ``uv`` and conda. On a created machine a block at the top of ``~/.bashrc``
    does this. For your own hosts and ``local``, ``sky_result.cluster.ssh`` now runs a program that opens such a shell.
