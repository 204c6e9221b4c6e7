minor_changes:
  - >-
    In ``sky_result.plan.attempts``, ``outcome`` can also be ``refused`` or ``bad host``, and ``blocked`` can also be
    ``host`` or ``family``.
bugfixes:
  - >-
    An error that Skylaunch does not know, or a reply that it can't read, rules out that offer instead of ending the
    launch. After three like errors, failover leaves the region or the provider.
  - Nebius projects are read with version 2 of that service, as support for version 1 has ended.
  - A quota on a family of machines no longer rules out the whole region, nor a market's bad host its country.
  - >-
    OCI shapes that bill in full while stopped (Dense I/O, HPC and most GPU shapes) are no longer stopped as if that ended
    the bill. The idle rule deletes them, with their disks, after 24 idle hours, and the watchdog, the lifetime and
    ``reap`` delete them too.
