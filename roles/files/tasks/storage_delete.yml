---
- name: Delete the storage
  skylaunch.cluster.sky_storage:
    storage: "{{ omit if files_sky_storage is none else files_sky_storage }}"
    state: absent
  register: files_sky_result
