---
- name: Verify
  hosts: hosts
  gather_facts: false
  tasks:
    - name: Connect to the head
      ansible.builtin.wait_for:
        host: "{{ ansible_host }}"
        port: 6380
        timeout: 60

    - name: Find exactly one raylet
      ansible.builtin.command: pgrep --count --exact raylet
      register: raylets
      changed_when: false
      failed_when: raylets.stdout != '1'
