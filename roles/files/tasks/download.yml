---
- name: Copy the results to the controller
  skylaunch.cluster.sky_download:
    cluster: "{{ omit if files_sky_cluster is none else files_sky_cluster }}"
    paths: "{{ omit if files_sky_paths is none else files_sky_paths }}"
    dest: "{{ omit if files_sky_dest is none else files_sky_dest }}"
  register: files_sky_result
