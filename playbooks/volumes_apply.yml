---
- name: Make or grow a volume
  hosts: "{{ lookup('skylaunch.cluster.controller', 'volumes_apply') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Make or grow a volume
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: volumes_apply}
        - name: Volume
          ansible.builtin.import_role: {name: skylaunch.cluster.files, tasks_from: volumes_apply, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
