---
namespace: skylaunch
name: cluster
version: 0.2.0
readme: README.md
authors:
  - The Skylaunch maintainers
description: Run SkyPilot task files on the cheapest machines that fit, with ordinary Ansible.
license:
  - Apache-2.0
# Galaxy refuses an archive without this key. The project has no public address yet; CONTRIBUTING.md says when to set it.
repository: https://repository.invalid
tags: [cloud, infrastructure, tools, gpu, ray]
build_ignore:
  - .*
  - ansible.cfg
  - benchmarks
  - changelogs/.plugin-cache.yaml
  - changelogs/fragments
  - collections
  - playbooks/collections
  - dist
  - extensions
  - hatch_build.py
  - src
  - tests
  - uv.lock
  - "*.tar.gz"
  - "*__pycache__*"
