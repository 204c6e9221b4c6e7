---
plugin: skylaunch.cluster.sky
cache: true
cache_plugin: ansible.builtin.jsonfile
cache_connection: kept
