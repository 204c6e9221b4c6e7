---
- name: Launch a task that lies beside this playbook
  ansible.builtin.import_playbook: skylaunch.cluster.launch
  vars: {sky_task: braces.yaml}

- name: Use the results
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read the log
      skylaunch.cluster.sky_logs: {name: braces}
      register: log
    - name: Run a job that fails
      skylaunch.cluster.sky_job:
        name: braces
        run: !unsafe 'echo "{{ 6 * 7 }}"; exit 3'
      register: failed
      ignore_errors: true
    - name: Pass the output through a fact
      ansible.builtin.set_fact:
        said: "It said: {{ log.stdout_lines | select('search', ' of 2: ') | first | regex_replace('.* of 2: ', '') }}"
    - name: Write down what this play sees
      ansible.builtin.copy:
        content: "{{ seen | to_json }}"
        dest: "{{ playbook_dir }}/../seen.json"
        mode: "0644"
      vars:
        seen:
          job: "{{ [sky_result.job.id] }}"
          nodes: "{{ groups.sky_cluster_braces | map('extract', hostvars, ['sky_node', 'rank']) | sort }}"
          owner: "{{ sky_results.braces.cluster.owner }}"
          said: "{{ said }}"
          lines: "{{ log.stdout_lines | select('search', '0 of 2') }}"
          failure: "{{ [failed.rc, '6 * 7' in failed.stdout] }}"

- name: Delete the cluster
  ansible.builtin.import_playbook: skylaunch.cluster.down
  vars: {sky_cluster: braces}
