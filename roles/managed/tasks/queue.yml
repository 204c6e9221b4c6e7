---
- name: List the managed jobs
  skylaunch.cluster.sky_managed_job_info:
    controller: "{{ omit if managed_sky_controller is none else managed_sky_controller }}"
    pool: "{{ omit if managed_sky_pool is none else managed_sky_pool }}"
  register: managed_sky_result
