---
minor_changes:
  - With ``sky_roles``, a node on a host of your inventory joins that host's groups and gets its variables. In a later play
    that is meant for the hosts alone, write ``GROUP:!sky_nodes``, or set ``runtime_sky_keep_groups`` to false.
  - There are example playbooks that compose the roles, declare clusters in ``group_vars``, and use ``gcp_mig``.
