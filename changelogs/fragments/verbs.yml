---
bugfixes:
  - An empty ``name`` option is an error, and no longer falls back to ``sky_cluster``. Where something is stopped, deleted
    or cancelled, so is an empty ``owner``, ``task``, ``infra``, ``job``, ``pool`` or ``controller`` option, an empty
    ``sky_cluster`` with no task, an empty list of ids, and outside AWX an empty ``sky_job``.
  - "``sky_infra`` narrows ``down``, ``stop``, ``cancel`` and ``autostop`` to a provider, region or zone. If the only
    cluster of that name is elsewhere, they fail and say where. Every verb prefers the twin that it points at."
  - A launch no longer deletes a cluster of the same name in another region as the loser of a race, unless the two were
    made within five minutes. It asks for ``sky_infra``.
  - "``sky_job`` is no longer widened by ``sky_all`` or ``sky_pool``, and ``jobs_cancel`` with ``sky_cluster`` cancels
    only managed jobs of that name."
  - Every module honours the task's ``environment``. Credentials there outrank the shell's and remembered settings.
  - After the role ``request``, two clusters in one play no longer share a plan, and a second ``sky_job`` is a second job.
  - A launch or ``exec`` that reuses a cluster under a default name from another folder warns. With ``sky_down`` it is
    refused, and so are ``down``, ``stop``, ``cancel`` and ``autostop`` with such a task file.
  - A launch that is still following its job no longer deletes the cluster once a later launch or ``autostop`` has called
    its ``sky_down`` off. ``autostop -e sky_down=false`` works on a cluster that can't stop.
  - A launch with ``sky_down`` and no job of its own waits for the cluster's other jobs. ``start`` with ``sky_down`` no
    longer deletes the cluster at once, and needs ``sky_idle_minutes``.
  - "``down`` and ``pool_down`` fail under AWX when there is no provider to ask. A verb fails when its cluster is
    remembered at a provider that has no credentials, no SDK or no hosts in the inventory."
  - "``status`` warns of each remembered cluster that it could not ask about, and lists those that need the settings of
    their launch."
  - A misspelt ``sky_*`` variable is reported wherever it was set, and so is one that lacks its prefix after ``-e``. The
    bundled example never runs beside one.
  - A region that does not answer after a successful create no longer leads to a second cluster, and a failed launch no
    longer calls a stopped or deleted cluster "still up". ``status`` shows no hourly price for a stopped cluster.
  - Ctrl-C no longer hangs the playbook, and ``status`` shows the half-built cluster as ``INIT``.
minor_changes:
  - "``down``, ``stop``, ``cancel``, ``download``, ``jobs_cancel`` and ``pool_down`` say what they did. When they find
    nothing, they say which providers were asked and which names exist. ``cancel`` on a cluster with no job succeeds."
  - Ctrl-C says what goes on running and billing, and the command that ends it.
  - The bundled example says that it is the example.
