---
instances_sky_cluster: null
instances_sky_infra: null
instances_sky_plan: null
instances_sky_num_nodes: null
instances_sky_gpus: null
instances_sky_instance_type: null
instances_sky_state: present
