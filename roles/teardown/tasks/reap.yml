---
- name: Reap what nobody came back for
  skylaunch.cluster.sky_reap:
    cluster: "{{ omit if teardown_sky_cluster is none else teardown_sky_cluster }}"
    infra: "{{ omit if teardown_sky_infra is none else teardown_sky_infra }}"
  register: teardown_sky_result
