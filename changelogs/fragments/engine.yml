---
minor_changes:
  - >-
    ``sky_instances``, ``sky_plan`` and ``sky_network`` take every key of a task's ``resources`` as an option, and
    options have real types. Every form that was accepted still is.
  - >-
    A stated ``num_nodes`` grows or shrinks a cluster, in ``launch`` and ``sky_instances``. It used to be refused.
    Shrinking deletes the last workers.
  - >-
    ``watchdog_minutes`` sets how long a machine without a skylet lives. ``sky_instances`` renews that at each run,
    says when it ends, and takes ``wait: false``.
  - >-
    Modules return ``plan``, ``machines`` or ``nodes`` to pass to the next. Roles have variables of their own and
    register their results. ``launch`` goes through the roles ``network`` and ``packages``, and its stages have tags.
  - "``sky_network`` has ``state: absent``, and the modules are in the action group ``skylaunch.cluster.sky``."
  - "``sky_job`` and ``sky_logs`` return ``stdout``, ``stdout_lines`` and ``rc``."
bugfixes:
  - Modules print nothing under ``no_log``, and keep standard output valid under a JSON callback.
  - In an import, a relative ``sky_task`` is also looked for beside the importing playbook.
