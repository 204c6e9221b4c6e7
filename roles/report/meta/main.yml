---
galaxy_info:
  author: The Skylaunch maintainers
  description: Ends a run of a Skylaunch playbook, and publishes its result
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
