---
minor_changes:
  - Each node holds back 16 MiB of disk in ``reserve/``, so that a full disk can be reported and cleared.
  - A job's ``reason`` can be ``disk_full``.
  - A job that is queued on a dead or hanging Ray fails after 45 s, not 300 s.
  - A managed job whose runs keep ending within 5 minutes waits longer before each launch, and after 20 of them a
    preemption ends it as ``FAILED_NO_RESOURCE``. A pool stops renting when its launches keep breaking.
bugfixes:
  - A job that fills a node's disk fails with that reason. ``logs``, ``cancel``, ``exec``, the idle rule and ``sky_down``
    go on working. Before, it stayed ``RUNNING`` and its machines billed without end.
  - Output that is lost to a full disk is marked in the log, and its size is in the job's message.
  - A skylet with a stuck part stops feeding the watchdog. A job that can never start, or whose runner was sent STOP, no
    longer keeps its machines, and neither does the wait for a bucket's upload whose note a full disk has emptied.
  - The playbooks ``cancel`` and ``down`` end a job's root processes through sudo, and name any that survive. ``down``
    also removes the files that a job left as root in the node's folder.
  - A managed job that breaks off on healthy machines is repeated three times, with back-off, and then fails. Before, it
    got a new cluster every few seconds without end.
  - An error on the jobs controller, such as a full disk or a lost network, no longer ends a running job or a pool's worker.
  - State is flushed to the disk before it replaces the old file, and so is each change of a job. A damaged cache of a
    cluster's place is rebuilt. A damaged job database or ``local`` record is named with its cure, and stops neither
    ``down`` nor the listing of other clusters.
  - A managed job's copies of read-only folders are removed from the jobs controller when it ends.
