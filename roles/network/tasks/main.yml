---
- name: Make the network, firewall and identity
  skylaunch.cluster.sky_network:
    cluster: "{{ omit if network_sky_cluster is none else network_sky_cluster }}"
    infra: "{{ omit if network_sky_infra is none else network_sky_infra }}"
    plan: "{{ omit if network_sky_plan is none else network_sky_plan }}"
    state: "{{ network_sky_state }}"
  register: network_sky_result
