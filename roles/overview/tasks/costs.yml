---
- name: Report the costs
  skylaunch.cluster.sky_cost_info:
    cluster: "{{ omit if overview_sky_cluster is none else overview_sky_cluster }}"
    infra: "{{ omit if overview_sky_infra is none else overview_sky_infra }}"
  register: overview_sky_result
