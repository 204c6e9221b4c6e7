---
galaxy_info:
  author: The Skylaunch maintainers
  description: Runs a Ray head or worker, with token authentication and a keeper that restarts it.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
