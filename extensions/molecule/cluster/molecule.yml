---
scenario:
  name: cluster
