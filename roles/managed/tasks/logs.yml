---
- name: Show the managed job's log
  skylaunch.cluster.sky_managed_logs:
    controller: "{{ omit if managed_sky_controller is none else managed_sky_controller }}"
    job: "{{ omit if managed_sky_job is none else managed_sky_job }}"
  register: managed_sky_result
