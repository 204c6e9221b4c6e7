---
- name: Set up the nodes
  skylaunch.cluster.sky_runtime:
    cluster: "{{ omit if runtime_sky_cluster is none else runtime_sky_cluster }}"
    machines: "{{ omit if runtime_sky_machines is none else runtime_sky_machines }}"
    nodes: "{{ omit if runtime_sky_nodes is none else runtime_sky_nodes }}"
  register: runtime_sky_result

- name: Add the nodes to the inventory
  ansible.builtin.add_host: "{{ item | combine(__runtime_passwords) }}"  # noqa: args[module]
  loop: "{{ runtime_sky_result.hosts }}"
  loop_control:
    label: "{{ item.name }}"
  vars:
    __runtime_source: "{{ hostvars[item.sky_node.inventory_host] if item.sky_node.inventory_host else {} }}"
    __runtime_passwords: >-
      {{ dict(__runtime_password_names | zip(__runtime_password_names | map('extract', __runtime_source))) }}
    __runtime_password_names: >-
      {{ ['ansible_password', 'ansible_ssh_pass', 'ansible_ssh_password', 'ansible_become_pass',
          'ansible_become_password'] | select('in', __runtime_source) }}
  no_log: "{{ runtime_sky_result.hosts | selectattr('sky_node.inventory_host') | length > 0 }}"
  changed_when: false
