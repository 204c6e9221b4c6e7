---
- name: Delete the cluster if it is done with
  skylaunch.cluster.sky_finish:
  register: teardown_sky_result
