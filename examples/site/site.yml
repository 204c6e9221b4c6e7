---
- name: Get the machines and set them up
  hosts: localhost
  gather_facts: false
  vars:
    sky_task: task.yaml
  tasks:
    - name: Choose the machines
      ansible.builtin.import_role: {name: skylaunch.cluster.plan}

    - name: Make their network
      ansible.builtin.import_role: {name: skylaunch.cluster.network}
      vars: {network_sky_plan: "{{ plan_sky_result.plan }}"}

    - name: Create them
      ansible.builtin.import_role: {name: skylaunch.cluster.instances}
      vars: {instances_sky_plan: "{{ network_sky_result.plan }}"}

    - name: Install their system packages
      ansible.builtin.import_role: {name: skylaunch.cluster.packages, tasks_from: cluster}
      vars: {packages_sky_machines: "{{ instances_sky_result.machines }}"}

    - name: Install the runtime, and add the nodes to the inventory
      ansible.builtin.import_role: {name: skylaunch.cluster.runtime}
      vars: {runtime_sky_nodes: "{{ packages_sky_result.nodes }}"}

    - name: Send the workdir
      ansible.builtin.import_role: {name: skylaunch.cluster.files}
      vars: {files_sky_nodes: "{{ runtime_sky_result.nodes }}"}

- name: Start the daemons, and configure the nodes like any other host
  hosts: sky_cluster_lab
  gather_facts: false
  roles:
    - skylaunch.cluster.ray
    - skylaunch.cluster.skylet
  tasks:
    - name: Tell those who log in where they are
      ansible.builtin.copy:
        content: "Node {{ sky_node.rank }} of {{ sky_node.cluster }}\n"
        dest: /etc/motd
        mode: "0644"
      become: true

- name: Run the job
  hosts: localhost
  gather_facts: false
  roles:
    - role: skylaunch.cluster.job
      vars: {sky_task: task.yaml}
      when: run_job | default(false) | bool
