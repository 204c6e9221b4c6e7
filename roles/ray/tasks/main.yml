---
- name: Start or stop Ray
  skylaunch.cluster.ray_start:
  module_defaults:  # Ansible warns about a variable that stands for all of a task's arguments
    skylaunch.cluster.ray_start: "{{ __ray_options }}"
  register: ray_result
  when: __ray_has_work and not __ray_needs_head

- name: Join a head whose address or token was not given
  ansible.builtin.include_tasks: join.yml
  when: __ray_needs_head
