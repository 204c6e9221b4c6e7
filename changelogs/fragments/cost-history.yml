---
major_changes:
  - The ``costs`` playbook, the module ``sky_cost_info`` and ``skylaunch cost-report`` list what has run and its cost, also as CSV
    and as an HTML page. With ``sky_ledger``, controllers share that history in a bucket.
  - "``sky_max_total_cost`` is a budget in dollars for a cluster or a managed job. It holds with no controller, and across stop,
    start, resizing and recovery."
bugfixes:
  - A managed job whose cluster reaches ``sky_max_hours`` is no longer logged as preempted.
  - A managed job with an empty mapping as ``sky_task`` no longer fails on the jobs controller.
  - "``autostop`` with both ``sky_max_hours`` and ``sky_down`` no longer gives the provider the old deadline back."
  - "``start`` keeps the deadline of a machine whose provider had no room for the cluster's record. It used to lift it."
