---
- name: Launch  # noqa: fqcn[action-core]  AWX would not list this file with the full name
  import_playbook: plays/launch.yml
  vars: {__sky_verb: launch}
