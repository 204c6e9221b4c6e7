---
minor_changes:
  - "``skylaunch ssh`` opens a shell in the job's environment on any node, and forwards ports. ``ssh_config`` in
    ``SKYLAUNCH_HOME`` lets ssh, scp and editors find clusters by name."
  - "``launch``, ``start`` and ``exec`` end with a summary. The rules for ending are printed in full only when they change."
  - "``down`` and ``stop`` take several clusters, with ``sky_matching`` or ``sky_all_clusters``."
  - "``sky_job_name`` names a job, and ``sky_job`` takes names."
  - "``status`` shows a cluster's address, jobs, idle rule and endpoints; ``queue`` each job's command; ``gpus`` common
    GPUs first."
  - "``sky_limit`` has ``queue`` list only the newest jobs and the unfinished ones, which is quick however long the history."
  - "``jobs_launch`` names every job of a sweep that failed, and ``jobs_queue`` lists both jobs controllers."
  - A job that needs no GPU starts ahead of one that waits for GPUs.
  - The stdout callback ``skylaunch.cluster.quiet`` shows little besides a job's output, the summary and errors.
