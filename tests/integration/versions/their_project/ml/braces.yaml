---
name: braces
num_nodes: 2
resources: {infra: local}
run: 'echo "$SKYPILOT_NODE_RANK of $SKYPILOT_NUM_NODES: {{ 6 * 7 }}"'
