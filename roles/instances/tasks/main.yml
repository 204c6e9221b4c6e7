---
- name: Bring up the machines
  skylaunch.cluster.sky_instances:
    cluster: "{{ omit if instances_sky_cluster is none else instances_sky_cluster }}"
    infra: "{{ omit if instances_sky_infra is none else instances_sky_infra }}"
    plan: "{{ omit if instances_sky_plan is none else instances_sky_plan }}"
    num_nodes: "{{ omit if instances_sky_num_nodes is none else instances_sky_num_nodes }}"
    gpus: "{{ omit if instances_sky_gpus is none else instances_sky_gpus }}"
    instance_type: "{{ omit if instances_sky_instance_type is none else instances_sky_instance_type }}"
    state: "{{ instances_sky_state }}"
  register: instances_sky_result
