---
security_fixes:
  - >-
    Narrowing ``ssh_source_ranges`` now closes SSH to everyone else on AWS, Azure, GCP and IBM, also on a cluster that
    is up. On AWS this needs ``ec2:RevokeSecurityGroupIngress``.
bugfixes:
  - >-
    ``sky_instances`` leaves exactly the named ports open, and refuses where the provider can't close one. Check mode
    reports a port that would be opened.
  - >-
    The labels of a cluster's machines follow the task on AWS, Azure, GCP, Kubernetes and Nebius. On AWS, removing one
    needs ``ec2:DeleteTags``.
