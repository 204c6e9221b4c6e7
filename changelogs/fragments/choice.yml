---
minor_changes:
  - The plan marks a provider that is experimental, and a machine that is smaller than the default. Rows of
    ``sky_result.plan`` then have ``experimental`` or ``notes``.
bugfixes:
  - "``cpus`` without ``memory`` rents 4 GiB for each CPU, as in SkyPilot, and less only when nothing else fits. Before,
    ``cpus: 2+`` could rent half a GiB. Such tasks now cost more; give ``memory`` to rent less. Clusters that exist are
    accepted as they are."
  - Burstable, shared-core and confidential types, and GCP's hosts of TPUs, are chosen only as ``instance_type``.
  - A GPU that GCP attaches to an N1 host gets at least the CPUs and memory that SkyPilot would give it.
  - A queued (DWS) rate in GCP's price list no longer passes a cap or wins the ranking as an on-demand price. Before,
    ``H100:8`` could be planned at half of what it bills.
  - GCP types that are not sold on demand are planned only as spot, through the queue or into a reservation.
  - Where a price list has 0 for a GPU that is priced apart, the machine's price is unknown, not that of its host alone.
