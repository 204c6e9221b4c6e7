---
- name: Add a credential type for each provider that AWX has none for
  awx.awx.credential_type:
    name: "{{ item.name }}"
    description: "{{ item.description }}"
    kind: "{{ item.kind }}"
    inputs: "{{ item.inputs }}"
    injectors: "{{ item.injectors }}"
  loop: "{{ query('skylaunch.cluster.credential_types') }}"
  loop_control: {label: "{{ item.name }}"}

- name: Add the execution environment
  awx.awx.execution_environment:
    name: Skylaunch
    organization: "{{ skylaunch_organization }}"
    image: "{{ skylaunch_image }}"

- name: Add the project
  awx.awx.project:
    name: Skylaunch
    organization: "{{ skylaunch_organization }}"
    scm_type: git
    scm_url: "{{ skylaunch_repository }}"
    scm_branch: "{{ skylaunch_branch }}"
    wait: true  # a job template is refused until the project's playbooks are known

- name: Add an inventory, which every job template must have
  awx.awx.inventory:
    name: Skylaunch
    organization: "{{ skylaunch_organization }}"
    description: It may stay empty. Your own hosts go here, for sky_infra=inventory/GROUP.

- name: Add the job templates
  awx.awx.job_template:
    name: Skylaunch {{ item.verb }}
    description: "{{ item.description }}"
    organization: "{{ skylaunch_organization }}"
    project: Skylaunch
    inventory: Skylaunch
    execution_environment: Skylaunch
    playbook: playbooks/{{ item.verb }}.yml
    credentials: "{{ skylaunch_credentials or omit }}"
    allow_simultaneous: "{{ item.verb != 'reap' }}"
    ask_job_type_on_launch: "{{ item.verb in ['launch', 'reap'] }}"  # a check shows the plan
    # For what no survey asks, such as sky_config, for another account, and for your own hosts.
    ask_variables_on_launch: true
    ask_credential_on_launch: true
    ask_inventory_on_launch: true
    survey_enabled: "{{ item.questions | length > 0 }}"
    survey_spec: "{{ survey if item.questions else omit }}"
  vars:
    survey:
      name: Skylaunch {{ item.verb }}
      description: "{{ item.description }}"
      spec: "{{ item.questions | map('extract', skylaunch_questions) }}"
  loop: "{{ skylaunch_job_templates }}"
  loop_control: {label: "{{ item.verb }}"}

- name: Schedule reap
  awx.awx.schedule:
    name: Skylaunch reap
    organization: "{{ skylaunch_organization }}"
    unified_job_template: Skylaunch reap
    rrule: "{{ skylaunch_reap_rule }}"
