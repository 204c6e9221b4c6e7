---
galaxy_info:
  author: The Skylaunch maintainers
  description: Run the daemon that keeps a cluster's job queue and idle rule
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
