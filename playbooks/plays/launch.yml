---
# Each stage passes what it returned to the next. Whatever begins or ends a launch has the tag of every stage.
# The strategy is named because ansible.cfg may choose `free`, which can neither add hosts nor run a task once.
- name: Get the machines
  hosts: "{{ lookup('skylaunch.cluster.controller', __sky_verb) if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Get the machines
      block:
        - name: Begin
          ansible.builtin.import_role: {name: skylaunch.cluster.request, rolespec_validate: false}
          vars: {request_verb: "{{ __sky_verb }}"}
          tags: &any_stage
            - >-
              {{ ['sky_plan', 'sky_network', 'sky_instances', 'sky_packages', 'sky_runtime', 'sky_files', 'sky_ray',
                  'sky_skylet', 'sky_roles', 'sky_job'] | difference(ansible_skip_tags) }}
        - name: Plan
          ansible.builtin.import_role: {name: skylaunch.cluster.plan, rolespec_validate: false}
          vars: {plan_sky_purpose: "{{ __sky_verb }}"}
          tags: [sky_plan]
        - name: Network
          ansible.builtin.import_role: {name: skylaunch.cluster.network, rolespec_validate: false}
          vars: {network_sky_plan: "{{ plan_sky_result.plan | default(none) }}"}
          tags: [sky_network]
        - name: Instances
          ansible.builtin.import_role: {name: skylaunch.cluster.instances, rolespec_validate: false}
          vars: {instances_sky_plan: "{{ network_sky_result.plan | default(none) }}"}
          tags: [sky_instances]
        - name: Packages
          ansible.builtin.import_role: {name: skylaunch.cluster.packages, tasks_from: cluster, rolespec_validate: false}
          vars: {packages_sky_machines: "{{ instances_sky_result.machines | default(none) }}"}
          tags: [sky_packages]
        - name: Runtime
          ansible.builtin.import_role: {name: skylaunch.cluster.runtime, rolespec_validate: false}
          vars: {runtime_sky_nodes: "{{ packages_sky_result.nodes | default(none) }}"}
          tags: [sky_runtime]
        - name: Files
          ansible.builtin.import_role: {name: skylaunch.cluster.files, rolespec_validate: false}
          vars: {files_sky_nodes: "{{ runtime_sky_result.nodes | default(none) }}"}
          tags: [sky_files]
      rescue:
        - name: Finish
          tags: *any_stage
          block:
            - name: Finish
              ansible.builtin.import_role: {name: skylaunch.cluster.teardown, tasks_from: finish, rolespec_validate: false}
          always:
            - name: Report
              ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
        - name: Stop here
          tags: *any_stage
          ansible.builtin.fail:
            msg: >-
              {{ 'The launch failed, as said above and in sky_result.error.'
                 if __report_collected.result.error is defined else ansible_failed_result.msg }}

# Only the nodes that have something to do, so a warm launch runs no module at all.
- name: Start the nodes
  hosts: &busy_nodes_and_controller >-
    {{ hostvars.localhost.runtime_sky_result.pending + ['localhost']
       if hostvars.localhost.runtime_sky_result.pending | default([]) else '!all' }}
  gather_facts: false
  strategy: linear
  any_errors_fatal: false
  tasks:
    # Ansible gives up on a playbook once all of a play's hosts are lost, and the launch must still tidy up.
    - name: Keep the controller in reserve
      ansible.builtin.meta: end_host
      tags: *any_stage
      when: inventory_hostname not in hostvars.localhost.runtime_sky_result.pending
    - name: Start the nodes
      block:
        - name: Start what is not running
          # With more tries, a node that is lost now would be reported only after minutes.
          vars: {ansible_become: false, ansible_ssh_retries: 1}
          block:
            - name: Ray
              ansible.builtin.import_role: {name: skylaunch.cluster.ray, rolespec_validate: false}
              vars: {ray_request: "{{ sky_node.ray }}"}
              when: sky_node.start_ray
              tags: [sky_ray]
            - name: Skylet
              ansible.builtin.import_role: {name: skylaunch.cluster.skylet, rolespec_validate: false}
              vars:
                skylet_root: "{{ sky_node.ray.root }}"
                skylet_settings: "{{ sky_node.skylet }}"
                skylet_state: started  # whatever the host's groups say of a skylet of their own
                skylet_enabled: null
              when: sky_node.start_skylet
              tags: [sky_skylet]
        - name: Apply the user's own roles
          ansible.builtin.import_tasks: tasks/user_roles.yml
          when: hostvars.localhost.runtime_sky_result.user_roles | length > 0
          tags: [sky_roles]
      rescue:
        - name: Tell the controller what failed
          tags: *any_stage
          skylaunch.cluster.sky_node_failure:
            msg: "{{ ansible_failed_task.name }}: {{ ansible_failed_result.msg | default('failed') }}"

# No rescue catches an unreachable host or a failed handler.
- name: Count the nodes
  hosts: *busy_nodes_and_controller
  gather_facts: false
  strategy: linear
  tasks:
    - name: Tell the controller which were lost
      tags: *any_stage
      skylaunch.cluster.sky_node_failure:
        msg: The node became unreachable, or a handler failed on it (see above). Run launch again.
        nodes: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"
      run_once: true  # noqa: run-once[task]

- name: "{{ 'Run the job' if __sky_verb | default('launch') == 'launch' else 'Confirm the start' }}"
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the job
      block:
        - name: Job
          ansible.builtin.import_role: {name: skylaunch.cluster.job, rolespec_validate: false}
          vars: {job_sky_nodes: "{{ files_sky_result.nodes | default(none) }}"}
          tags: [sky_job]
      always:
        - name: Finish
          tags: *any_stage
          block:
            - name: Finish
              ansible.builtin.import_role: {name: skylaunch.cluster.teardown, tasks_from: finish, rolespec_validate: false}
          always:
            - name: Report
              ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
