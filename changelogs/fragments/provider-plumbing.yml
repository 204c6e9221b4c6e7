---
minor_changes:
  - A call that a provider asks to have repeated later, with ``Retry-After``, waits that long.
  - RunPod and Seeweb need no SDK. The extras ``runpod`` and ``seeweb`` still exist.
bugfixes:
  - Every provider reads true and false in its settings in the same way, and refuses any other word with the setting's name.
