---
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
        - name: Plan
          ansible.builtin.import_role: {name: skylaunch.cluster.plan, rolespec_validate: false}
        - name: Instances
          ansible.builtin.import_role: {name: skylaunch.cluster.instances, rolespec_validate: false}
        - name: Runtime
          ansible.builtin.import_role: {name: skylaunch.cluster.runtime, rolespec_validate: false}
        - name: Files
          ansible.builtin.import_role: {name: skylaunch.cluster.files, rolespec_validate: false}
      rescue:
        - name: Finish
          block:
            - name: Finish
              ansible.builtin.import_role: {name: skylaunch.cluster.teardown, tasks_from: finish, rolespec_validate: false}
          always:
            - name: Report
              ansible.builtin.import_role: {name: skylaunch.cluster.report, rolespec_validate: false}
        - name: Stop here
          ansible.builtin.fail:
            msg: >-
              {{ 'The launch failed, as said above and in sky_result.error.'
                 if __report_collected.result.error is defined else ansible_failed_result.msg }}

# Only the nodes that have something to do, so a warm launch runs no module at all.
- name: Start the nodes
  hosts: &busy_nodes_and_controller >-
    {{ hostvars.localhost.__runtime_nodes.pending + ['localhost']
       if hostvars.localhost.__runtime_nodes.pending | default([]) else '!all' }}
  gather_facts: false
  strategy: linear
  any_errors_fatal: false
  tasks:
    # Ansible gives up on a playbook once all of a play's hosts are lost, and the launch must still tidy up.
    - name: Keep the controller in reserve
      ansible.builtin.meta: end_host
      when: inventory_hostname not in hostvars.localhost.__runtime_nodes.pending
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
            - name: Skylet
              ansible.builtin.import_role: {name: skylaunch.cluster.skylet, rolespec_validate: false}
              vars:
                skylet_root: "{{ sky_node.ray.root }}"
                skylet_settings: "{{ sky_node.skylet }}"
              when: sky_node.start_skylet
        - name: Apply the user's own roles
          ansible.builtin.import_tasks: tasks/user_roles.yml
          when: hostvars.localhost.__runtime_nodes.user_roles | length > 0
      rescue:
        - name: Tell the controller what failed
          skylaunch.cluster.sky_node_failure:
            msg: "{{ ansible_failed_task.name }}: {{ ansible_failed_result.msg | default('failed') }}"

# No rescue catches an unreachable host or a failed handler.
- name: Count the nodes
  hosts: *busy_nodes_and_controller
  gather_facts: false
  strategy: linear
  tasks:
    - name: Tell the controller which were lost
      skylaunch.cluster.sky_node_failure:
        msg: The node became unreachable, or a handler failed on it (see above). Run launch again.
        nodes: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"
      run_once: true  # noqa: run-once[task]
