---
teardown_sky_cluster: null
teardown_sky_infra: null
teardown_sky_workers_only: false
teardown_sky_idle_minutes: null
