---
overview_sky_cluster: null
overview_sky_infra: null
overview_sky_gpus: null
