---
minor_changes:
  - On machines that Skylaunch created, Ray and the skylet come back by themselves after a reboot, and queued jobs and the
    idle rule go on. Where there is systemd they run as ``skylaunch-ray.service`` and ``skylaunch-skylet.service``. The
    first ``launch`` on a cluster of version 0.1 restarts its Ray once for this; running jobs go on.
  - ray_start - add ``head_timeout``, after which a worker gives up on a head that does not answer.
bugfixes:
  - A launch waits for the boot script to finish, and a job feeds the watchdog even if that was armed after the first
    login. Before, on GCP, the watchdog could end a busy cluster after an hour.
  - The login user of a created machine has the groups that its image would give it, such as ``docker``.
  - A job does not start while one of its volumes, or a bucket that was mounted before a restart, is not mounted. Before,
    its results landed on the boot disk.
  - A machine that ``start`` or ``launch`` has just started gets 10 minutes to answer on SSH, not 45 seconds.
  - When a machine shows another host key during its first boot, the provider is asked for the key again.
  - A skylet that was killed is started again within seconds, on every kind of node.
  - "``sky_down`` belongs to one launch. The next launch without it goes back to the idle rule from before, and it and
    ``autostop -e sky_down=false`` make the watchdog stop the machines instead of deleting them."
  - A head that is lost while workers join is reported within a minute, not after 300 seconds.
  - After a reboot, buckets that need no key from the task are mounted again, and the job's container is started again.
  - A boot on a full disk no longer empties the watchdog's systemd unit.
