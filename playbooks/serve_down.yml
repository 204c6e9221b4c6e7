---
- name: Take a service down
  hosts: "{{ lookup('skylaunch.cluster.controller', 'serve_down') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Take a service down
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: serve_down}
        - name: Take a service down
          ansible.builtin.import_role: {name: skylaunch.cluster.managed, tasks_from: serve_down, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
