---
- name: Queue for GPUs on Google Cloud
  hosts: localhost
  gather_facts: false
  vars:
    ssh_key: ~/.ssh/id_ed25519
  tasks:
    - name: Wait until all machines are granted
      skylaunch.cluster.gcp_mig:
        name: queued
        zone: us-central1-a
        state: "{{ group_state | default('present') }}"
        machine_type: a2-highgpu-1g
        size: 2
        run_duration: 14400
        provision_timeout: 7200
        metadata:
          ssh-keys: "ubuntu:{{ lookup('ansible.builtin.file', (ssh_key ~ '.pub') | expanduser) }}"
      register: granted

    - name: Add them to the inventory
      ansible.builtin.add_host:
        name: "{{ item.name }}"
        groups: queued
        ansible_host: "{{ item.external_ip }}"
        ansible_user: ubuntu
        ansible_ssh_private_key_file: "{{ ssh_key }}"
        ansible_ssh_common_args: -o StrictHostKeyChecking=accept-new -o HostKeyAlias={{ item.name }}
        ansible_python_interpreter: /usr/bin/python3
        ray_node_ip: "{{ item.internal_ip }}"
      loop: "{{ granted.machines }}"
      loop_control: {label: "{{ item.name }}"}
      changed_when: false

- name: Put Ray and the skylet on them
  hosts: queued
  gather_facts: false
  pre_tasks:
    - name: Wait for the first login
      ansible.builtin.wait_for_connection:
        timeout: 600
  roles:
    - role: skylaunch.cluster.packages
    - role: skylaunch.cluster.ray
      ray_head: "{{ groups.queued[0] }}"
      ray_accelerators: {A100: 1}
    - role: skylaunch.cluster.skylet
      skylet_settings: {cluster_name: queued}
