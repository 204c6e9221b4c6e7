---
- name: Make or grow the volume
  skylaunch.cluster.sky_volume:
    volume: "{{ omit if files_sky_volume is none else files_sky_volume }}"
    state: present
  register: files_sky_result
