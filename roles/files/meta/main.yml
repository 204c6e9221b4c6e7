---
galaxy_info:
  author: The Skylaunch maintainers
  description: Sends a task's workdir, file mounts and buckets to every node
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
