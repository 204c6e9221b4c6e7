---
minor_changes:
  - Skylaunch runs on ansible-core 2.16 to 2.22. It used to need 2.19.
  - The inventory plugin takes ``cache`` and Ansible's other options for an inventory cache.
  - >-
    The AWX templates prompt for variables, credentials and inventory. ``download``, ``pool_apply`` and ``pool_down`` have
    templates, and ``down``, ``stop``, ``cancel`` and ``autostop`` ask for the place. Run ``awx/configure.yml`` again
    to get this.
bugfixes:
  - On ansible-core 2.22, words such as ``0`` and ``head`` are no longer printed as ``$REDACTED$`` after the role ``ray``.
  - Galaxy's importer accepts the archive.
