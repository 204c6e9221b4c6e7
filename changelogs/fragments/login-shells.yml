bugfixes:
  - Hosts whose login shell is tcsh, csh or fish work. Every command and file transfer is decoded by ``sh`` on the host.
