---
team_clusters:
  train:
    infra: aws/us-east-1
    instance_type: g6.xlarge
    num_nodes: 2
    disk_size: 500
    idle_minutes: 60
  notebook:
    infra: gcp/us-central1
    cpus: 2+
    idle_minutes: 120
  last-year:
    infra: aws/us-east-1
    state: absent
