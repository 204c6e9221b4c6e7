---
galaxy_info:
  author: The Skylaunch maintainers
  description: Checks a task and chooses its machines
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
