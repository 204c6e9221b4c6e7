---
plan_sky_cluster: null
plan_sky_infra: null
plan_sky_purpose: null
