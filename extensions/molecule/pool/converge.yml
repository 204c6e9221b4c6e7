---
- name: Replace a cluster with a pool
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete the cluster
      ansible.builtin.import_role: {name: skylaunch.cluster.teardown}
      vars: {teardown_sky_cluster: old, teardown_sky_infra: local}

    - name: Keep one worker warm
      ansible.builtin.import_role: {name: skylaunch.cluster.managed, tasks_from: pool_apply}
      vars:
        managed_sky_pool: warm
        managed_sky_workers: 1
        sky_task: {setup: "true", resources: {infra: local}}
