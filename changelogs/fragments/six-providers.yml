---
minor_changes:
  - "``docs/providers.md`` says what each provider was checked against, when, and its known limits. Fluidstack and
    Hyperbolic are marked experimental."
  - Seeweb - a server is created with short notes, and gets the cluster's record only where they have room for it.
bugfixes:
  - DigitalOcean - ``down`` and a roll-back wait for a droplet that is still being made, and no longer leave it billing.
    The team's limits rule out all regions at once, and ``check`` reports a locked account.
  - Fluidstack - ``down`` keeps an SSH key that another instance uses, which it would have locked out, and deletes
    instances that failed. The RTX 6000 Ada is found as ``RTX6000-Ada``.
  - Hyperbolic - a long cluster name with ``sky_max_hours`` fits the 40 characters of a label.
  - IBM Cloud - ``down`` removes the rule that kept a security group from being deleted. A new instance that finds no
    capacity fails at once and says why. A reclaimed spot instance can be replaced in another zone.
  - Seeweb - a refusal with the status 200 is no longer taken for a success. A launch waits for the action that makes the
    server, prefers the UEFI image for GPUs, and skips inactive images.
  - vSphere - a template that was made from an OVA reads our user data. A datastore in maintenance is passed over, and a
    template that is too old for GPUs is refused before a clone.
