---
- name: Show what a cluster's nodes use
  hosts: "{{ lookup('skylaunch.cluster.controller', 'metrics') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Show what a cluster's nodes use
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: metrics}
        - name: Metrics
          ansible.builtin.import_role: {name: skylaunch.cluster.overview, tasks_from: metrics, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
