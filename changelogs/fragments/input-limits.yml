---
bugfixes:
  - Input has stated limits, each with a quick refusal - 5,000 nodes or pool workers, 10,000 for ``sky_num_jobs``, 256 documents in a file, 1,000 alternatives, 1 MiB after ``$NAME`` expansion, and 1 MiB for an ignore file.
  - A task file or an env file that is a pipe or a device is refused. It used to hang, or to be read empty by later steps.
  - A value such as ``1:30`` in a task file is text, and no longer a number in base 60.
