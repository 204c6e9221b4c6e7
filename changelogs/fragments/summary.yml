---
release_summary: >-
  The modules and roles can now be combined in your own playbooks, clusters can be resized, and Ray and the skylet come
  back after a reboot. Skylaunch runs on ansible-core 2.16 and later. Clusters that 0.1.0 launched keep working.
