---
requires_ansible: ">=2.16.0"
action_groups:
  sky:
    - sky_autostop
    - sky_cancel
    - sky_cluster_info
    - sky_cost_info
    - sky_download
    - sky_files
    - sky_gpu_info
    - sky_instances
    - sky_job
    - sky_job_info
    - sky_logs
    - sky_managed_cancel
    - sky_managed_job
    - sky_managed_job_info
    - sky_managed_logs
    - sky_network
    - sky_packages
    - sky_plan
    - sky_pool
    - sky_provider_info
    - sky_reap
    - sky_runtime
    - sky_service
    - sky_service_info
    - sky_service_logs
