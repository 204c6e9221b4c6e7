---
network_sky_cluster: null
network_sky_infra: null
network_sky_plan: null
network_sky_state: present
