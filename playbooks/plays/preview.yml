---
- name: Show what a launch would do
  hosts: "{{ lookup('skylaunch.cluster.controller', 'launch') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Show what a launch would do
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: launch}
        - name: Plan
          ansible.builtin.import_role: {name: skylaunch.cluster.plan, rolespec_validate: false}
        - name: Instances
          ansible.builtin.import_role: {name: skylaunch.cluster.instances, rolespec_validate: false}
        - name: Job
          ansible.builtin.import_role: {name: skylaunch.cluster.job, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
