---
- name: Cancel the managed job
  skylaunch.cluster.sky_managed_cancel:
    controller: "{{ omit if managed_sky_controller is none else managed_sky_controller }}"
    pool: "{{ omit if managed_sky_pool is none else managed_sky_pool }}"
    job: "{{ omit if managed_sky_job is none else managed_sky_job }}"
  register: managed_sky_result
