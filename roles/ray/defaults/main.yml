---
# The other variables have the defaults of the module ray_start. See meta/argument_specs.yml.
ray_state: started
ray_enabled: null
ray_head: ""
ray_head_root: "{{ ray_root | default('~/.skylaunch-node/ray') }}"
