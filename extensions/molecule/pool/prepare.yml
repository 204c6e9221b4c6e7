---
- name: Make the cluster that the pool replaces
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Make its machine
      skylaunch.cluster.sky_instances: {name: old, infra: local}
