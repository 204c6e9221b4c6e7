---
argument_specs:
  main:
    short_description: Check the variables and begin a run
    description:
      - Check the variables and begin a run.
      - It reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      request_verb:
        description: The playbook that is being run, such as V(launch).
        type: str
        default: launch
