---
- name: Read the nodes' load
  skylaunch.cluster.sky_metrics_info:
    cluster: "{{ omit if overview_sky_cluster is none else overview_sky_cluster }}"
  register: overview_sky_result
