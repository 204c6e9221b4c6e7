---
- name: Collect the result
  skylaunch.cluster.sky_report:
    publish: "{{ report_sky_publish }}"
  register: __report_collected

- name: Keep the result as a fact  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    sky_result: "{{ __report_collected.result }}"
    # Not published, so no later job of a workflow gets it as an extra variable, which would hide the fact.
    sky_results: >-
      {{ sky_results | default({}) | combine({__report_collected.result.cluster.name: __report_collected.result}
                                             if 'cluster' in __report_collected.result else {}) }}
