---
galaxy_info:
  author: The Skylaunch maintainers
  description: Shows clusters, providers and accelerators
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
