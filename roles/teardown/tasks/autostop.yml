---
- name: Set the rules for ending
  skylaunch.cluster.sky_autostop:
    cluster: "{{ omit if teardown_sky_cluster is none else teardown_sky_cluster }}"
    infra: "{{ omit if teardown_sky_infra is none else teardown_sky_infra }}"
    idle_minutes: "{{ omit if teardown_sky_idle_minutes is none else teardown_sky_idle_minutes }}"
  register: teardown_sky_result
