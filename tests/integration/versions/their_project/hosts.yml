---
lab:
  hosts:
    first:
    second:
  vars:
    ansible_connection: local
    ansible_pipelining: true
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ray_root: "{{ inventory_dir }}/nodes/{{ inventory_hostname }}"
    ray_head: "{{ groups.lab[0] }}"
    ray_node_ip: 127.0.0.1
    ray_shared_machine: true
    ray_lean: true
    ray_num_cpus: 1
