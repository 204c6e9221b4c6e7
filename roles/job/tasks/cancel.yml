---
- name: Cancel the job
  skylaunch.cluster.sky_cancel:
    cluster: "{{ omit if job_sky_cluster is none else job_sky_cluster }}"
    job: "{{ omit if job_sky_job is none else job_sky_job }}"
  register: job_sky_result
