---
- name: Show what is stored
  hosts: "{{ lookup('skylaunch.cluster.controller', 'storage') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Show what is stored
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: storage}
        - name: Storage
          ansible.builtin.import_role: {name: skylaunch.cluster.overview, tasks_from: storage, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
