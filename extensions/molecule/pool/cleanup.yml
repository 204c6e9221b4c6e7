---
- name: End what runs on this machine
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete the pool
      skylaunch.cluster.sky_pool: {pool: warm, controller: local, state: absent}

    - name: Delete the jobs controller
      skylaunch.cluster.sky_instances: {name: jobs-controller-local, infra: local, state: absent}
