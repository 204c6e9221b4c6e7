---
galaxy_info:
  author: The Skylaunch maintainers
  description: Creates or restarts a cluster's machines
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
