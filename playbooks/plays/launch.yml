---
- name: Bring the cluster up
  ansible.builtin.import_playbook: bring_up.yml
  vars: {__sky_verb: launch}

- name: Run the job
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the job
      block:
        - name: Job
          ansible.builtin.import_role: {name: skylaunch.cluster.job, rolespec_validate: false}
      always:
        - name: Finish
          block:
            - name: Finish
              ansible.builtin.import_role: {name: skylaunch.cluster.teardown, tasks_from: finish, rolespec_validate: false}
          always:
            - name: Report
              ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
