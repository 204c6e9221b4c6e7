---
- name: Install the nodes' packages
  skylaunch.cluster.sky_packages:
    cluster: "{{ omit if packages_sky_cluster is none else packages_sky_cluster }}"
    machines: "{{ omit if packages_sky_machines is none else packages_sky_machines }}"
  register: packages_sky_result
