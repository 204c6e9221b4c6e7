---
- name: List the storage
  skylaunch.cluster.sky_storage_info:
    infra: "{{ omit if overview_sky_infra is none else overview_sky_infra }}"
  register: overview_sky_result
