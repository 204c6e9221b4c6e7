minor_changes:
  - The watchdog's patience can be changed on a machine that runs, and the new value lasts across reboots.
bugfixes:
  - A cluster that has grown keeps its new size when the added workers are lost, so it is not reported as whole.
  - On GCP and Kubernetes the idle rule ends the workers that were added after the cluster was made.
