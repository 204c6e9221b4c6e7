---
major_changes:
  - Named volumes on AWS, GCP and Kubernetes. The ``volumes_apply`` playbook, the module ``sky_volume`` and ``skylaunch volumes``
    make and grow them, also from SkyPilot's volume files. A task is planned where its volumes are.
  - The ``storage`` and ``storage_delete`` playbooks, the modules ``sky_storage_info`` and ``sky_storage``, and ``skylaunch storage``
    list and delete volumes, buckets and the disks of stopped clusters.
  - The ``metrics`` playbook, the module ``sky_metrics_info`` and ``skylaunch metrics`` show each node's use of its CPUs, memory,
    disks and GPUs, with the last hour.
  - "``sky_idle_gpu_minutes`` cancels a job whose GPUs have all been unused for that long."
minor_changes:
  - Tasks on AWS take ``volumes``. They and ``storage`` need more EC2 rights, which the policy in ``docs/providers/aws.md`` has.
  - Bucket mounts honour ``read_only``.
  - A lasting bucket that a launch creates gets the object ``.skylaunch-cluster``, by which ``storage`` knows it.
bugfixes:
  - A cluster whose stored idle rule is damaged gets the default rule. It used to have none, and billed without end.
