---
galaxy_info:
  author: The Skylaunch maintainers
  description: Runs managed jobs and pools through the jobs controller
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
