---
minor_changes:
  - On Slurm, a ``docker:`` image runs through enroot at a site that has Pyxis and no Apptainer.
