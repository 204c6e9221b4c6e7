---
minor_changes:
  - The new variable ``sky_setup`` is ``auto``, ``always`` or ``never``. A skipped ``setup`` is said in one line.
  - A file that was written on a node is kept in ``~/sky_replaced``, with a warning, before a sent file, a commit, a URL or a bucket's copy replaces it.
bugfixes:
  - "``setup`` runs again when any sent file, variable or secret has changed, and not only those that its text names. It runs once more on a cluster of an earlier release."
  - A file that the node's rsync could not write fails the launch or the ``exec``. The job used to run on the old file.
  - Sending a single file no longer sets the mode of the node's folder that holds it to 0700.
  - An ignore file whose lines end in a bare CR is read, and a rule with many stars no longer hangs the launch.
  - A sent file that ``setup`` rewrites, such as a lock file, no longer makes ``setup`` run at every launch.
  - The idle rule and the watchdog wait for ``download`` and for files that are being sent.
  - When the controller's copy of a log can't be written whole, the error names the file, and ``sky_down`` leaves the cluster to the usual idle rule.
  - "``download`` no longer delivers a part of a file that was replaced or cut short meanwhile, no longer lets one path overwrite another of the same name, and fails for a path that it can't read."
  - A job waits for its uploads to every mounted bucket, also when one of them refuses.
security_fixes:
  - A password in a URL is masked in every message, also where the URL was put in the wrong place. Such a URL is refused as a name.
