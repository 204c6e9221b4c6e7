---
- name: Run a job on a cluster
  hosts: "{{ lookup('skylaunch.cluster.controller', 'exec') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Run a job on a cluster
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: exec}
        - name: Plan
          ansible.builtin.import_role: {name: skylaunch.cluster.plan, rolespec_validate: false}
          vars: {plan_sky_purpose: "exec"}
        - name: Files
          ansible.builtin.import_role: {name: skylaunch.cluster.files, tasks_from: workdir, rolespec_validate: false}
          vars: {files_sky_nodes: "{{ plan_sky_result.nodes }}"}
        - name: Job
          ansible.builtin.import_role: {name: skylaunch.cluster.job, tasks_from: exec, rolespec_validate: false}
          vars: {job_sky_nodes: "{{ files_sky_result.nodes }}"}
      always:
        - name: Finish
          block:
            - name: Finish
              ansible.builtin.import_role: {name: skylaunch.cluster.teardown, tasks_from: finish, rolespec_validate: false}
          always:
            - name: Report
              ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
