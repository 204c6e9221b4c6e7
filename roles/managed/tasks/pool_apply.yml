---
- name: Keep the pool's workers warm
  skylaunch.cluster.sky_pool:
    controller: "{{ omit if managed_sky_controller is none else managed_sky_controller }}"
    pool: "{{ omit if managed_sky_pool is none else managed_sky_pool }}"
    workers: "{{ omit if managed_sky_workers is none else managed_sky_workers }}"
    state: present
  register: managed_sky_result
