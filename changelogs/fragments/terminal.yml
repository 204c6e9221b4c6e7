---
minor_changes:
  - "``skylaunch ssh`` opens a shell in the job's environment on any node, and forwards ports. ``ssh_config`` in
    ``SKYLAUNCH_HOME`` lets ssh, scp and editors find clusters by name."
  - "``launch``, ``start`` and ``exec`` end with a summary. The rules for ending are printed in full only when they change."
  - "``down`` and ``stop`` take several clusters, with ``sky_matching`` or ``sky_all_clusters``."
  - "``sky_job_name`` names a job, and ``sky_job`` takes names."
  - "``status`` shows a cluster's address, jobs, idle rule and endpoints; ``queue`` each job's command; ``gpus`` common
    GPUs first."
  - "``queue`` returns the newest 1,000 jobs and all unfinished ones. It warns of any others, and counts them in
    ``jobs_left_out``. ``sky_limit=0`` returns all."
  - A job that needs no GPU starts ahead of one that waits for GPUs.
  - The stdout callback ``skylaunch.cluster.quiet`` shows little besides a job's output, the summary and errors.
