---
- name: List the services
  skylaunch.cluster.sky_service_info:
    controller: "{{ omit if managed_sky_controller is none else managed_sky_controller }}"
    service: "{{ omit if managed_sky_service is none else managed_sky_service }}"
  register: managed_sky_result
