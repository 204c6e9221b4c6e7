---
- name: Start Ray and the skylet
  hosts: lab
  gather_facts: false
  roles: [skylaunch.cluster.ray, skylaunch.cluster.skylet]
  tasks:
    - name: Keep the results
      ansible.builtin.set_fact:
        began: "{{ ray_result | combine({'changed': ray_result.changed and skylet_result.changed}) }}"
        secret: "{{ lookup('ansible.builtin.file', ray_result.token_file) }}"

- name: Do so again
  hosts: lab
  gather_facts: false
  roles: [skylaunch.cluster.ray, skylaunch.cluster.skylet]
  tasks:
    - name: Write down what this play sees  # noqa: jinja[invalid]  the linter takes the results for text
      ansible.builtin.copy:
        content: "{{ seen | to_json }}"
        dest: "{{ playbook_dir }}/seen.json"
        mode: "0644"
      when: inventory_hostname == ray_head
      vars:
        results: "{{ groups.lab | map('extract', hostvars, 'began') }}"
        seen:
          roles: "{{ results | map(attribute='role') }}"
          indexes: "{{ results | map(attribute='index') }}"
          addresses: "{{ [results | map(attribute='address') | unique | length] }}"
          changed: "{{ results | map(attribute='changed') }}"
          changed_again: >-
            {{ (groups.lab | map('extract', hostvars, 'ray_result') + groups.lab | map('extract', hostvars, 'skylet_result'))
               | map(attribute='changed') }}

- name: Remove them, with Ray's options in one dictionary
  hosts: lab
  gather_facts: false
  roles:
    - role: skylaunch.cluster.skylet
      skylet_state: absent
    - role: skylaunch.cluster.ray
      ray_request: {root: "{{ ray_root }}", role: head, index: 0, node_ip: 127.0.0.1, token: "{{ secret }}", state: absent}
  tasks:
    - name: Print words that were among those options
      ansible.builtin.debug:
        msg: head 0 worker 127.0.0.1
