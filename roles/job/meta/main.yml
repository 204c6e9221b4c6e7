---
galaxy_info:
  author: The Skylaunch maintainers
  description: Runs, lists, follows and cancels a cluster's jobs
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
