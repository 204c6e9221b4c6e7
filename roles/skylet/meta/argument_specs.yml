---
argument_specs:
  main:
    short_description: Run the daemon that keeps a cluster's job queue and idle rule
    description:
      - Calls M(skylaunch.cluster.skylet), and leaves its result, with the socket's address, in C(skylet_result).
      - After the role C(ray), or on a node that the role C(runtime) added to the inventory, it needs no variable.
    options:
      skylet_root:
        description:
          - The node's private folder, the same as Ray's.
          - The default is the one that the role C(ray) used, else the cluster's, else V(~/.skylaunch-node/ray).
        type: str
      skylet_state:
        description:
          - See the option C(state) of M(skylaunch.cluster.skylet).
          - The default is V(present) on a worker of Ray, and V(started) elsewhere.
        type: str
        choices: [started, present, stopped, absent]
      skylet_enabled:
        description: Whether the skylet starts at boot. By default that stays as it is.
        type: bool
      skylet_settings:
        description:
          - See the option C(settings) of M(skylaunch.cluster.skylet).
          - They are laid over the cluster's own, or over the list of hosts that the role C(ray) has joined.
        type: dict
        default: {}
