---
minor_changes:
  - >-
    RunPod is reached through its REST API v2, as RunPod retires GraphQL in early 2027. Existing pods and
    ``config.runpod.api_endpoint`` keep working. The new API does not say when a pod stopped, so ``sky_stopped_age`` no
    longer deletes pods.
  - A RunPod pod that may not delete itself stops instead, and ``reap`` also ends idle and forgotten pods.
  - >-
    Vast leaves out hosts with an old driver, a poor record or a slow line. ``min_cuda_version``, ``min_reliability``
    and ``min_download_mbps`` under ``config.vast`` move these floors.
  - Cudo is planned only when it is named, as its on-demand platform has closed.
bugfixes:
  - RunPod is no longer planned for ``use_spot``, which it has stopped renting.
  - A RunPod pod without a GPU asks for no more disk than it can have. The default size was always refused.
  - RunPod's ids are right for the B300, H200 NVL, RTX PRO 6000 Max-Q and MIG slices, and for Ti, SUPER and V100 cards.
  - On RunPod the idle rule and ``stop`` say that only ``/workspace`` is kept. They said that the disks are.
  - >-
    A new Vast instance that can never run is deleted at once, and rules out only its host. The launch waited 25 minutes
    and then ruled out the country.
  - Vast finds the RTX PRO 6000, and every other GPU that its SDK names.
  - >-
    A single Lambda node works without a private address, and new nodes of a larger cluster that lack one are deleted
    with that cause. No firewall rule set is asked for in ``us-south-1``, where rules do not apply.
