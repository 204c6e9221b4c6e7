---
# A check logs in nowhere. Loading and skipping the steps for the nodes would take much of its time.
- name: Launch  # noqa: fqcn[action-core]  AWX would not list this file with the full name
  import_playbook: "plays/{{ 'preview' if ansible_check_mode else 'launch' }}.yml"
