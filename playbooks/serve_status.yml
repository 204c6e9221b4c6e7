---
- name: List the services
  hosts: "{{ lookup('skylaunch.cluster.controller', 'serve_status') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: List the services
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: serve_status}
        - name: List the services
          ansible.builtin.import_role: {name: skylaunch.cluster.managed, tasks_from: serve_status, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
