---
- name: Show costs
  hosts: "{{ lookup('skylaunch.cluster.controller', 'costs') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Show costs
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: costs}
        - name: Costs
          ansible.builtin.import_role: {name: skylaunch.cluster.overview, tasks_from: costs, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
