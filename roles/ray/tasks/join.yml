---
- name: Ask the head
  when: __ray_head != ''
  delegate_to: "{{ __ray_head or inventory_hostname }}"
  block:
    - name: Read the head's address
      ansible.builtin.slurp:
        src: "{{ __ray_head_result.root | default(ray_head_root) }}/ray/plan.json"
      register: __ray_head_plan
      failed_when: false

    - name: Read the head's token
      ansible.builtin.slurp:
        src: "{{ (__ray_head_plan.content | b64decode | from_json).token_file }}"
      register: __ray_head_token
      no_log: true
      when: __ray_head_plan.content is defined and __ray_lacks_token

- name: Require a head that has been started
  ansible.builtin.fail:
    msg: >-
      ray_head: {{ __ray_head }} has no Ray in {{ __ray_head_result.root | default(ray_head_root) }}.
      Apply this role to it first, or set ray_head_root.
  when: __ray_head != '' and __ray_head_plan.content is undefined and not ansible_check_mode

- name: Join the head
  skylaunch.cluster.ray_start:
  module_defaults:
    skylaunch.cluster.ray_start: "{{ __ray_address | combine(__ray_token, __ray_options) }}"
  vars:
    __ray_plan: "{{ __ray_head_plan.content | b64decode | from_json if __ray_head_plan.content is defined else {} }}"
    # Under --check the head may not run yet, and its name stands in for its address.
    __ray_address: >-
      {{ {'head_address': __ray_plan.node_ip, 'port': __ray_plan.port} if __ray_plan
         else {'head_address': __ray_head} if __ray_head else {} }}
    __ray_token: "{{ {'token': __ray_head_token.content | b64decode | trim} if __ray_head_token.content is defined else {} }}"
  register: ray_result
