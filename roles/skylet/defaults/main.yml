---
skylet_root: "{{ ray_result.root | default(sky_node.ray.root | default('~/.skylaunch-node/ray')) }}"
skylet_state: "{{ 'present' if __skylet_is_on_worker else 'started' }}"
skylet_enabled: null
skylet_settings: {}
