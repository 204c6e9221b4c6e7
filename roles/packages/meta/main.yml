---
galaxy_info:
  author: The Skylaunch maintainers
  description: Gives a bare host Python and the tools that tasks expect, with retries and other mirrors.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
