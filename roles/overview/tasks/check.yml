---
- name: Check the providers
  skylaunch.cluster.sky_provider_info:
    infra: "{{ omit if overview_sky_infra is none else overview_sky_infra }}"
  register: overview_sky_result
