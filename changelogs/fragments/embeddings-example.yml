---
minor_changes:
  - A new example, ``examples/embeddings``, serves a sentence embedding model on the CPU.
