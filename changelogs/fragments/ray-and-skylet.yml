---
minor_changes:
  - >-
    No library is preloaded into Ray. A job's ``ray stop`` now ends the cluster's Ray too, which is started again while
    running jobs go on.
  - >-
    Only Ray 2.61.0 is patched. Any other, which ``local`` and ``ray_start`` may meet, gets a plain ``ray start``. The
    controller may have Ray 2.60.1.
  - "``ray_start`` and ``skylet`` have ``state: absent``, and ``enabled`` for starting at boot."
  - >-
    The roles ``ray`` and ``skylet`` work on your own hosts. With ``ray_head``, the workers get the head's address and
    token by themselves.
bugfixes:
  - ray_start - a node that runs on the host's own Python is no longer restarted once ``skylet`` has installed a private one.
