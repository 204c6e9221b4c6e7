minor_changes:
  - Before ``setup``, a launch checks that a job sees the accelerators that were paid for. If not, it fails with the cause
    and deletes the machines that it created. Set ``sky_check_gpus=false`` where ``setup`` installs the driver.
  - A rented GPU machine that lacks NVIDIA's container toolkit gets it for a ``docker:`` image. ``sky_nvidia_mirror`` names
    a mirror of its repository.
bugfixes:
  - Jobs on GKE find the GPU driver that is mounted at ``/usr/local/nvidia``.
  - A container on a machine with AMD or Neuron accelerators gets their device files, instead of asking for NVIDIA's.
  - Kubernetes pods fit the runtime class ``nvidia``, restricted Pod Security, GKE Autopilot's storage limit, Kueue's queues,
    Karpenter's consolidation and CRI-O's image names.
  - Kubernetes GPU nodes are found by EKS's and Nebius's labels, behind the taint ``sku=gpu``, and with no label at all.
