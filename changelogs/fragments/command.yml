major_changes:
  - The pip package installs the command ``skylaunch``, with SkyPilot's verbs and flags, and a Python API, ``import skylaunch``.
minor_changes:
  - Provider settings can stand in ``config.yaml`` in ``SKYLAUNCH_HOME``, for the playbooks and the command alike.
  - The variable ``sky_envs`` also takes ``NAME=VALUE`` and bare names, as text or in a list.
  - The new variables ``sky_instance_type``, ``sky_image_id``, ``sky_disk_size``, ``sky_disk_tier``, ``sky_network_tier`` and ``sky_ports`` replace those keys of a task.
