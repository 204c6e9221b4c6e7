---
- name: Send the workdir
  skylaunch.cluster.sky_files:
    cluster: "{{ omit if files_sky_cluster is none else files_sky_cluster }}"
    nodes: "{{ omit if files_sky_nodes is none else files_sky_nodes }}"
    workdir_only: true
  register: files_sky_result
