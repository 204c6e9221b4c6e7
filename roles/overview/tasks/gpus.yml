---
- name: List the accelerators
  skylaunch.cluster.sky_gpu_info:
    infra: "{{ omit if overview_sky_infra is none else overview_sky_infra }}"
    gpus: "{{ omit if overview_sky_gpus is none else overview_sky_gpus }}"
  register: overview_sky_result
