---
- name: List the jobs
  skylaunch.cluster.sky_job_info:
    cluster: "{{ omit if job_sky_cluster is none else job_sky_cluster }}"
  register: job_sky_result
