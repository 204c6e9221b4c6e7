---
major_changes:
  - Services. ``serve_up``, ``serve_status``, ``serve_logs`` and ``serve_down``, and ``skylaunch serve``, keep a task's replicas behind one HAProxy endpoint, with autoscaling, spot fall-back, and rolling or blue-green updates.
bugfixes:
  - A managed job that was cancelled on its own cluster, as for idle GPUs, gives the reason in ``message``.
  - A jobs controller on Kubernetes launches its work in its own context. Before, each launch was refused for an unknown setting.
minor_changes:
  - Managed jobs and pools run on the hosts of an inventory, when the jobs controller is on this machine or one of them.
  - A pool with ``min_workers`` and ``max_workers`` follows the length of its queue.
  - jobs_queue - lists both jobs controllers where there are two, and each job and pool has the key ``controller``.
  - jobs_launch - with ``sky_num_jobs``, each line of output shows its job, and the error names every job that failed.
