---
minor_changes:
  - check - with ``sky_deep=true`` it tries a launch's image, quota and dry run on AWS, GCP and Azure, and rents nothing.
    On AWS the quota needs ``servicequotas:GetServiceQuota``.
  - The smoke test, ``python -m tests.smoke``, writes a report without secrets or account ids.
bugfixes:
  - aws - p3 and g3 instances boot an image whose driver runs their GPUs.
  - aws, azure, gcp - a quota on one family of machines no longer rules out the region's other families.
  - azure - V100, MI300X and A10 sizes get a driver that runs them, and GPU sizes boot without Secure Boot.
  - azure - a size that the subscription may not use in a region is passed over before anything is created.
  - gcp - a machine that is lost while it is made, or a location that the project may not use, no longer ends failover.
  - gcp - one service account serves all of failover, and a new one is waited for.
  - gcp - the V100, P100 and P4 get NVIDIA's closed kernel module.
  - gcp - machines in a dense reservation are bound to it, and ``skypilot:`` images become the default one.
