---
minor_changes:
  - Task files - the ``service`` section and the scaling keys of ``pool`` are read and checked. A bad one is an error with its line, also for ``launch``.
  - sky_task_info - each task has ``service`` and ``pool``.
