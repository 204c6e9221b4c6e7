bugfixes:
  - Check mode no longer starts a stopped jobs controller, and ``skylaunch jobs cancel`` asks before it does.
  - sky_managed_job, sky_pool - a failure after the jobs controller has taken the work reports ``changed``.
  - A managed job on on-demand machines whose cluster has gone after an hour unwatched ends as ``FAILED_CONTROLLER``.
    It used to run again, though it may have finished.
minor_changes:
  - The table of ``reap`` shows each cluster's owner.
