---
galaxy_info:
  author: The Skylaunch maintainers
  description: Makes the network, firewall and identity that a cluster needs, and no machine
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
