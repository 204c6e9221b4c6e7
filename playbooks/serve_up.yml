---
- name: Bring a service up
  hosts: "{{ lookup('skylaunch.cluster.controller', 'serve_up') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Bring a service up
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: serve_up}
        - name: Bring a service up
          ansible.builtin.import_role: {name: skylaunch.cluster.managed, tasks_from: serve_up, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
