---
packages_required: []
packages_optional: []
packages_for_node: true
packages_mirrors: "{{ sky_apt_mirrors | default(none, true) }}"
packages_become: true
packages_sky_cluster: null
packages_sky_machines: null
