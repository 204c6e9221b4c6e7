---
argument_specs:
  main:
    short_description: Write sky_result to its file, a fact and the run's statistics
    description:
      - Write sky_result to its file, a fact and the run's statistics.
      - It reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      report_sky_publish:
        description: Whether the result also goes to the run's statistics, where an AWX workflow finds it.
        type: bool
        default: true
