---
managed_sky_controller: null
managed_sky_pool: null
managed_sky_workers: null
managed_sky_job: null
managed_sky_service: null
