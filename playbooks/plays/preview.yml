---
- name: Show what a launch would do
  hosts: "{{ lookup('skylaunch.cluster.controller', 'launch') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Show what a launch would do
      block:
        - name: Check the variables
          skylaunch.cluster.sky_request: {verb: launch}
        - name: Check the task and find its machines
          skylaunch.cluster.sky_plan:
        - name: Bring up the machines
          skylaunch.cluster.sky_instances: {state: present}
        - name: Run the job
          skylaunch.cluster.sky_job: {setup: true}
      always:
        - name: Report
          ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
