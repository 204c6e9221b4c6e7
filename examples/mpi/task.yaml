---
name: pi
num_nodes: 2
workdir: examples/mpi
resources:
  image_id: docker:debian:12
setup: sudo apt-get install --yes --quiet=2 --no-install-recommends openmpi-bin python3-mpi4py > /dev/null
run: |
  if [ "$SKYPILOT_NODE_RANK" = 0 ]; then
    mpirun --allow-run-as-root -np "$SKYPILOT_NUM_NODES" -H "$(paste -s -d , <<< "$SKYPILOT_NODE_IPS")" python3 pi.py
  fi
