---
- name: Bring the service to its file's state
  skylaunch.cluster.sky_service:
    controller: "{{ omit if managed_sky_controller is none else managed_sky_controller }}"
    service: "{{ omit if managed_sky_service is none else managed_sky_service }}"
    state: present
  register: managed_sky_result
