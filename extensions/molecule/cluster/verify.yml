---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read the job's log
      skylaunch.cluster.sky_logs:
        job: 1
      register: log

    - name: Find the workdir's file in it
      ansible.builtin.assert:
        that: [log.rc == 0, "'converge.yml' in log.stdout"]
