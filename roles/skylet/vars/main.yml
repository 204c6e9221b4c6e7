---
__skylet_is_the_clusters: "{{ sky_node.ray is defined and skylet_root == sky_node.ray.root }}"
__skylet_ray: "{{ ray_result if ray_result.root | default('') == skylet_root else {} }}"
__skylet_is_on_worker: "{{ (sky_node.ray if __skylet_is_the_clusters else __skylet_ray).role | default('') == 'worker' }}"

# The role runtime has given a cluster's workers all that they need.
__skylet_has_work: >-
  {{ not __skylet_is_the_clusters
     or (not __skylet_is_on_worker
         and (sky_node.start_skylet or skylet_state != 'started' or skylet_enabled is not none
              or __skylet_settings != sky_node.skylet or skylet_result.changed | default(false))) }}

# The hosts that the role ray has joined to this head, if each has an index of its own.
__skylet_nodes: >-
  {%- set found = [] -%}
  {%- for name in groups.all | union(ansible_play_hosts_all) if __skylet_ray.role | default('') == 'head' -%}
  {%-   set ray = hostvars[name].ray_result | default({}) -%}
  {%-   if ray.address is defined and ray.address == __skylet_ray.address | default('') -%}
  {%-     set _ = found.append({'index': ray['index'], 'ip': ray.node_ip, 'root': ray.root}) -%}
  {%-   endif -%}
  {%- endfor -%}
  {%- set indexes = found | map(attribute='index') | unique | list -%}
  {{ found | sort(attribute='index') if indexes | length == found | length > 1 and 0 in indexes else [] }}

__skylet_settings: >-
  {{ ((sky_node.skylet or {}) if __skylet_is_the_clusters else {'nodes': __skylet_nodes} if __skylet_nodes else {})
     | combine(skylet_settings) }}
