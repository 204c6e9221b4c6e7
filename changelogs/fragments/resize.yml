minor_changes:
  - The watchdog's patience can be changed on a machine that runs, and the new value lasts across reboots.
  - gcp_mig - a smaller ``size``, down to 0, now shrinks the group. It was an error. ``machines`` lists the oldest first.
  - gcp_mig - takes ``auth_kind``, ``service_account_file``, ``service_account_contents`` and ``access_token``, as
    google.cloud does, and heeds ``GCP_AUTH_KIND``.
bugfixes:
  - A cluster that has grown keeps its new size when the added workers are lost, so it is not reported as whole.
  - On GCP and Kubernetes the idle rule ends the workers that were added after the cluster was made.
