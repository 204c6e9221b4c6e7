---
- name: Delete a volume, a bucket or a cluster's disks
  hosts: "{{ lookup('skylaunch.cluster.controller', 'storage_delete') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Delete a volume, a bucket or a cluster's disks
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: storage_delete}
        - name: Delete
          ansible.builtin.import_role: {name: skylaunch.cluster.files, tasks_from: storage_delete, rolespec_validate: false}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
