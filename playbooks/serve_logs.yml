---
- name: Show a service's log
  hosts: "{{ lookup('skylaunch.cluster.controller', 'serve_logs') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Show a service's log
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: serve_logs}
        - name: Show a service's log
          ansible.builtin.import_role: {name: skylaunch.cluster.managed, tasks_from: serve_logs, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
