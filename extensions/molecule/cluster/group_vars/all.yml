---
sky_cluster: molecule
sky_infra: inventory/hosts
sky_task:
  workdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
  run: ls converge.yml
