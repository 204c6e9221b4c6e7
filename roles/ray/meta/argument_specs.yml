---
argument_specs:
  main:
    short_description: Run a Ray head or worker
    description:
      - Calls M(skylaunch.cluster.ray_start), whose defaults apply, and leaves its result in C(ray_result).
      - On a node that the role C(runtime) added to the inventory, it runs that cluster's Ray, unless a variable other
        than O(ray_state), O(ray_enabled) and O(ray_timeout) is set.
    options:
      ray_state: &state
        description: Whether the node should run. V(absent) also removes its token, its logs and its start at boot.
        type: str
        choices:
          - started
          - stopped
          - absent
      ray_enabled: &enabled
        description: Whether the node starts at boot. By default that stays as it is.
        type: bool
      ray_head:
        description:
          - The head's name in the inventory. The other hosts become its workers, and get its address and token.
          - Without it, a worker gets what it lacks from the one host on which the role has started a head.
        type: str
      ray_head_root:
        description: The head's O(ray_root), if it differs from the worker's and the head is not part of this run.
        type: str
      ray_root: &root
        description: The private folder that holds the node's token, logs and state. Each node on a host needs its
          own.
        type: path
      ray_role: &role
        description: A head starts a cluster; a worker joins one.
        type: str
        choices:
          - head
          - worker
      ray_head_address: &head_address
        description: The head's host, without a port. A worker waits for a head that is not up yet.
        type: str
      ray_port: &port
        description: The head's port. The default is 6380.
        type: int
      ray_node_ip: &node_ip
        description: The address at which other nodes reach this one. The default is the one on the route to the
          head.
        type: str
      ray_index: &index
        description: The node gets the custom resource C(skylaunch-node-INDEX), by which work can be sent to it.
        type: int
      ray_accelerators: &accelerators
        description: Names and counts, which become custom resources.
        type: dict
      ray_num_gpus: &num_gpus
        description: The number of GPUs. The default comes from O(ray_accelerators), or else from C(nvidia-smi).
        type: int
      ray_num_cpus: &num_cpus
        description: The number of CPUs. The default is all of them.
        type: int
      ray_shared_machine: &shared_machine
        description: Use free ports, because other nodes or clusters run on this host.
        type: bool
      ray_token: &token
        description: The cluster's secret, the same on every node. Without it or O(ray_token_file), a head makes
          one.
        type: str
        no_log: true
      ray_token_file: &token_file
        description: A file on the host that holds the secret. The default is C(ray/token) under O(ray_root).
        type: path
      ray_python: &python
        description: A Python that has Ray.
        type: path
      ray_extra_options: &extra_options
        description: More options for C(ray start), one word in each item.
        type: list
        elements: str
      ray_dashboard: &dashboard
        description: Serve Ray's dashboard on the head, at port 8266 of loopback. O(ray_python) must have C(ray[default]).
        type: bool
      ray_lean: &lean
        description: Start only what runs tasks and actors, with a small object store. There are no runtime environments,
          no metrics, and no forwarding of output to drivers.
        type: bool
      ray_timeout: &timeout
        description: How many seconds to wait for the node.
        type: float
      ray_request:
        description: >-
          All of the module's options at once, as a launch gives them. The other variables are then ignored,
          and the node is lean unless this says otherwise.
        type: dict
        options:  # listed so that the token alone is hidden: Ansible would hide every value, in all later output
          root: *root
          role: *role
          head_address: *head_address
          port: *port
          node_ip: *node_ip
          index: *index
          accelerators: *accelerators
          num_gpus: *num_gpus
          num_cpus: *num_cpus
          shared_machine: *shared_machine
          token: *token
          token_file: *token_file
          python: *python
          extra_options: *extra_options
          dashboard: *dashboard
          lean: *lean
          timeout: *timeout
          state: *state
          enabled: *enabled
          own_machine:
            description: When Ray has to be installed, keep the download cache under the node's folder too.
            type: bool
          head_timeout:
            description: A worker gives up once its head's machine has not answered for this many seconds.
            type: float
