---
- name: Make a cluster of the hosts
  hosts: localhost
  gather_facts: false
  roles:
    - skylaunch.cluster.request
    - skylaunch.cluster.plan
    - skylaunch.cluster.network
    - skylaunch.cluster.instances
    - skylaunch.cluster.runtime
    - skylaunch.cluster.files

- name: Start its daemons
  hosts: sky_nodes
  gather_facts: false
  roles:
    - skylaunch.cluster.ray
    - skylaunch.cluster.skylet

- name: Use it
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run a job, which is a change every time
      ansible.builtin.import_role: {name: skylaunch.cluster.job}
      tags: [molecule-idempotence-notest]

    - name: List the jobs
      ansible.builtin.import_role: {name: skylaunch.cluster.job, tasks_from: queue}

    - name: List the clusters
      ansible.builtin.import_role: {name: skylaunch.cluster.overview}

    - name: Report
      ansible.builtin.import_role: {name: skylaunch.cluster.report}
