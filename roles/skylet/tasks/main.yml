---
- name: Keep the skylet current
  skylaunch.cluster.skylet:
    root: "{{ skylet_root }}"
    state: "{{ skylet_state }}"
    enabled: "{{ omit if skylet_enabled is none else skylet_enabled }}"
    settings: "{{ __skylet_settings }}"
  register: skylet_result
  when: __skylet_has_work
