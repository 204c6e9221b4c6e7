---
job_sky_cluster: null
job_sky_nodes: null
job_sky_run: null
job_sky_detach: null
job_sky_job: null
job_sky_return_output: false
