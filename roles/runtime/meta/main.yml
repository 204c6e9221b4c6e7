---
galaxy_info:
  author: The Skylaunch maintainers
  description: Sets up every node of a cluster at once, and adds the nodes to the inventory
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
