---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: List the pools
      skylaunch.cluster.sky_managed_job_info: {controller: local}
      register: managed

    - name: List the clusters
      skylaunch.cluster.sky_cluster_info: {infra: local}
      register: found

    - name: Find the pool, and not the cluster
      ansible.builtin.assert:
        that:
          - managed.pools | map(attribute='name') | list == ['warm']
          - "'old' not in found.clusters | map(attribute='name')"
