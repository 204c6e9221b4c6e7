---
- name: Set up the nodes
  skylaunch.cluster.sky_runtime:
    cluster: "{{ omit if runtime_sky_cluster is none else runtime_sky_cluster }}"
    machines: "{{ omit if runtime_sky_machines is none else runtime_sky_machines }}"
    nodes: "{{ omit if runtime_sky_nodes is none else runtime_sky_nodes }}"
    keep_groups: "{{ omit if runtime_sky_keep_groups is none else runtime_sky_keep_groups }}"
  register: runtime_sky_result

- name: Add the nodes to the inventory
  ansible.builtin.add_host: "{{ __runtime_copied | combine(item, {'groups': __runtime_groups}) }}"  # noqa: args[module]
  loop: "{{ runtime_sky_result.hosts }}"
  loop_control:
    label: "{{ item.name }}"
  vars:
    __runtime_source: "{{ item.sky_node.inventory_host or '' }}"
    __runtime_groups: >-
      {{ item.groups + (hostvars[__runtime_source].group_names | reject('eq', 'ungrouped') | list
                        if item.name in runtime_sky_result.kept_variables else []) }}
    __runtime_copied: >-
      {{ dict(__runtime_names | zip(__runtime_names | map('extract', hostvars[__runtime_source])))
         if __runtime_source else {} }}
    __runtime_names: >-
      {{ ['ansible_password', 'ansible_ssh_pass', 'ansible_ssh_password', 'ansible_become_pass', 'ansible_become_password']
         | select('in', hostvars[__runtime_source]) | list
         + runtime_sky_result.kept_variables.get(item.name, []) | difference(['name', 'hostname', 'groupname']) }}
  no_log: "{{ runtime_sky_result.hosts | selectattr('sky_node.inventory_host') | list | length > 0 }}"
  changed_when: false

- name: Keep the variable that add_host takes for a name  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    hostname: "{{ hostvars[hostvars[item].sky_node.inventory_host].hostname }}"
  loop: "{{ runtime_sky_result.kept_variables | dict2items | selectattr('value', 'contains', 'hostname') | map(attribute='key') | list }}"
  delegate_to: "{{ item }}"
  delegate_facts: true
