---
- name: Show the job's log
  skylaunch.cluster.sky_logs:
    cluster: "{{ omit if job_sky_cluster is none else job_sky_cluster }}"
    job: "{{ omit if job_sky_job is none else job_sky_job }}"
    return_output: "{{ job_sky_return_output }}"
  register: job_sky_result
