---
runtime_sky_cluster: null
runtime_sky_machines: null
runtime_sky_nodes: null
runtime_sky_keep_groups: null
