---
# An image for AWX: ansible-builder build --tag REGISTRY/skylaunch
version: 3

images:
  base_image:
    name: quay.io/centos/centos:stream9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner>=2.4
  # The collection brings meta/requirements.txt and meta/bindep.txt. Add other providers' SDKs under `python:`.
  galaxy:
    collections:
      - name: /build/skylaunch
        type: dir

additional_build_files:
  - {src: galaxy.yml, dest: skylaunch}
  - {src: README.md, dest: skylaunch}
  - {src: LICENSE, dest: skylaunch}
  - {src: meta, dest: skylaunch/meta}
  - {src: plugins, dest: skylaunch/plugins}
  - {src: roles, dest: skylaunch/roles}
  - {src: templates, dest: skylaunch/templates}
  - {src: playbooks/*.yml, dest: skylaunch/playbooks}
  - {src: playbooks/files, dest: skylaunch/playbooks/files}
  - {src: playbooks/plays, dest: skylaunch/playbooks/plays}
