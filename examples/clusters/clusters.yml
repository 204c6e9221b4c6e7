---
- name: Bring every cluster to its declared state
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Create, resize, stop or delete the machines
      skylaunch.cluster.sky_instances:
        name: "{{ item.key }}"
        state: "{{ item.value.state | default('present') }}"
        infra: "{{ item.value.infra }}"
        instance_type: "{{ item.value.instance_type | default(omit) }}"
        cpus: "{{ item.value.cpus | default(omit) }}"
        gpus: "{{ item.value.gpus | default(omit) }}"
        num_nodes: "{{ item.value.num_nodes | default(omit) }}"
        disk_size: "{{ item.value.disk_size | default(omit) }}"
        idle_minutes: "{{ item.value.idle_minutes | default(omit) }}"
        labels: {team: vision}
      loop: "{{ team_clusters | dict2items }}"
      loop_control: {label: "{{ item.key }}"}
      register: declared

    - name: Set up the clusters that should run
      ansible.builtin.include_role: {name: skylaunch.cluster.runtime}
      vars: {runtime_sky_machines: "{{ result.machines }}"}
      loop: "{{ declared.results }}"
      loop_control: {loop_var: result, label: "{{ result.item.key }}"}
      when: result.item.value.state | default('present') == 'present'

- name: Start Ray, and the skylet, which takes jobs and keeps the idle rule
  hosts: sky_nodes
  gather_facts: false
  roles:
    - skylaunch.cluster.ray
    - skylaunch.cluster.skylet
