---
- name: Take the pool down
  skylaunch.cluster.sky_pool:
    controller: "{{ omit if managed_sky_controller is none else managed_sky_controller }}"
    pool: "{{ omit if managed_sky_pool is none else managed_sky_pool }}"
    state: absent
  register: managed_sky_result
