---
- name: Gather facts for the user's roles
  ansible.builtin.setup:

- name: Apply each role
  ansible.builtin.include_role:
    name: "{{ __sky_role }}"
    apply: {tags: always}
  loop: "{{ hostvars.localhost.runtime_sky_result.user_roles }}"
  loop_control: {loop_var: __sky_role}
