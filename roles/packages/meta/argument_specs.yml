---
argument_specs:
  main:
    short_description: Give a bare host Python and the tools that tasks expect
    description: Installs what is missing with M(skylaunch.cluster.apt_install), and leaves its result in C(packages_result).
    options:
      packages_required:
        description: More packages that the host must have.
        type: list
        elements: str
        default: []
      packages_optional:
        description: More packages, which only give a warning when they can't be installed.
        type: list
        elements: str
        default: []
      packages_for_node:
        description: Whether to include Python, rsync and a node's usual tools.
        type: bool
        default: true
      packages_mirrors:
        description: Mirrors to try after the host's own. By default C(sky_apt_mirrors), else the distribution's defaults.
        type: list
        elements: str
      packages_become:
        description: Whether to install through C(become).
        type: bool
        default: true
  cluster:
    short_description: Install what a node needs on every node of a cluster
    description:
      - It calls M(skylaunch.cluster.sky_packages) on the controller, and registers C(packages_sky_result), with C(nodes).
    author: The Skylaunch maintainers
    options:
      packages_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      packages_sky_machines:
        description: C(machines) from the result of the role C(instances). Without it, the role finds out for itself.
        type: dict
