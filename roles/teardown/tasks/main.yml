---
- name: Delete the cluster
  skylaunch.cluster.sky_instances:
    cluster: "{{ omit if teardown_sky_cluster is none else teardown_sky_cluster }}"
    infra: "{{ omit if teardown_sky_infra is none else teardown_sky_infra }}"
    workers_only: "{{ teardown_sky_workers_only }}"
    state: absent
  register: teardown_sky_result
