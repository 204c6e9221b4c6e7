---
galaxy_info:
  author: The Skylaunch maintainers
  description: Stops and deletes clusters, now or when they are idle
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
