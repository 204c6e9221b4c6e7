---
scenario:
  name: pool
  test_sequence:
    - prepare
    - converge
    - idempotence
    - verify
    - cleanup
