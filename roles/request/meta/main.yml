---
galaxy_info:
  author: The Skylaunch maintainers
  description: Begins a run of a Skylaunch playbook
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
