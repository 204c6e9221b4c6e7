---
__ray_given: >-
  {{ {'root': ray_root | default(none), 'role': ray_role | default(none), 'port': ray_port | default(none),
      'head_address': ray_head_address | default(none), 'node_ip': ray_node_ip | default(none),
      'index': ray_index | default(none), 'accelerators': ray_accelerators | default(none),
      'num_gpus': ray_num_gpus | default(none), 'num_cpus': ray_num_cpus | default(none),
      'shared_machine': ray_shared_machine | default(none), 'token': ray_token | default(none),
      'token_file': ray_token_file | default(none), 'python': ray_python | default(none),
      'extra_options': ray_extra_options | default(none), 'dashboard': ray_dashboard | default(none),
      'lean': ray_lean | default(none)}
     | dict2items | rejectattr('value', 'none') | items2dict }}

# On a cluster's node the role means that cluster's Ray, unless a variable describes another.
__ray_is_the_clusters: "{{ sky_node.ray is defined and not __ray_given and not ray_head }}"
__ray_has_work: >-
  {{ ray_request is defined or not __ray_is_the_clusters or sky_node.start_ray
     or ray_state != 'started' or ray_enabled is not none or ray_result.changed | default(false) }}

# A host's place in the inventory stays the same under --limit.
__ray_by_head: >-
  {{ {} if not ray_head else {'role': 'head'} if ray_head == inventory_hostname
     else {'role': 'worker', 'index': groups.all.index(inventory_hostname) + 1 if inventory_hostname in groups.all else 1} }}

__ray_options: >-
  {{ {'lean': true} | combine(ray_request) if ray_request is defined
     else (sky_node.ray | combine({'lean': true}) if __ray_is_the_clusters else __ray_by_head | combine(__ray_given))
          | combine({'state': ray_state, 'enabled': ray_enabled})
          | combine({'timeout': ray_timeout} if ray_timeout is defined else {}) }}

__ray_lacks_token: "{{ 'token' not in __ray_given and 'token_file' not in __ray_given }}"
__ray_needs_head: >-
  {{ ray_request is undefined and ray_state == 'started' and (__ray_by_head | combine(__ray_given)).role | default('') == 'worker'
     and (__ray_lacks_token or 'head_address' not in __ray_given or (ray_head != '' and 'port' not in __ray_given)) }}

# The hosts on which the role has started a head, narrowed to ray_head_address if that is given.
__ray_heads: >-
  {%- set found = [] -%}
  {%- for name in groups.all | union(ansible_play_hosts_all) if hostvars[name].ray_result.role | default('') == 'head' -%}
  {%-   set host = hostvars[name] -%}
  {%-   if ray_head_address | default(name) in [name, host.ansible_host | default(name), host.ray_result.node_ip | default(name)] -%}
  {%-     set _ = found.append(name) -%}
  {%-   endif -%}
  {%- endfor -%}
  {{ found }}
__ray_head: "{{ ray_head or (__ray_heads[0] if __ray_heads | length == 1 else '') }}"
__ray_head_result: "{{ hostvars[__ray_head].ray_result | default({}) if __ray_head else {} }}"
