---
num_nodes: 2
setup: |
  uv pip install --quiet torch
  cat > reduce.py <<'END'
  import torch
  import torch.distributed as dist

  dist.init_process_group("gloo")
  total = torch.full((1000,), dist.get_rank() + 1.0)
  dist.all_reduce(total)
  print(f"process {dist.get_rank()} of {dist.get_world_size()} has {total.sum():.0f}")
  dist.destroy_process_group()
  END
run: |
  MASTER_ADDR=$(echo "$SKYPILOT_NODE_IPS" | head -n1)
  torchrun --nnodes=$SKYPILOT_NUM_NODES --nproc_per_node=1 --node_rank=$SKYPILOT_NODE_RANK \
    --master_addr=$MASTER_ADDR --master_port=8008 reduce.py
