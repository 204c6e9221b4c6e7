---
minor_changes:
  - >-
    ``reap`` logs in to rented machines that can't end themselves, and applies their idle rule and the rule for
    forgotten machines. ``sky_timer_minutes`` puts it on a timer, and ``autostop`` now works on those providers.
  - >-
    On OCI and IBM Cloud each new cluster gets an identity with which it ends itself, where the account allows that.
    ``instance_principal: false`` and ``remote_identity: NO_UPLOAD`` turn it off.
bugfixes:
  - "``sky_cluster``, a given ``sky_owner`` and ``sky_infra`` narrow ``reap``, which prints its scope."
  - An idle cluster that can't end itself no longer refuses every launch and job while it goes on billing.
