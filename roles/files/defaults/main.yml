---
files_sky_cluster: null
files_sky_nodes: null
files_sky_paths: null
files_sky_dest: null
files_sky_volume: null
files_sky_storage: null
