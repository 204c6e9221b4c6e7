---
- name: Run the job
  skylaunch.cluster.sky_job:
    cluster: "{{ omit if job_sky_cluster is none else job_sky_cluster }}"
    nodes: "{{ omit if job_sky_nodes is none else job_sky_nodes }}"
    run: "{{ omit if job_sky_run is none else job_sky_run }}"
    detach: "{{ omit if job_sky_detach is none else job_sky_detach }}"
    return_output: "{{ job_sky_return_output }}"
    setup: true
  register: job_sky_result
