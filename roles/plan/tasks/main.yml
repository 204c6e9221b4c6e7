---
- name: Check the task and find its machines
  skylaunch.cluster.sky_plan:
    cluster: "{{ omit if plan_sky_cluster is none else plan_sky_cluster }}"
    infra: "{{ omit if plan_sky_infra is none else plan_sky_infra }}"
    purpose: "{{ omit if plan_sky_purpose is none else plan_sky_purpose }}"
  register: plan_sky_result
