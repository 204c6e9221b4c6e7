---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release.
    release_date: '2026-12-26'
  0.2.0:
    changes:
      bugfixes:
        - A GPU that GCP attaches to an N1 host gets at least the CPUs and memory
          that SkyPilot would give it.
        - A RunPod pod without a GPU asks for no more disk than it can have. The default
          size was always refused.
        - A ``SKYLAUNCH_HOME`` that starts with an unknown user's ``~`` gets a message
          with the cure.
        - A boot on a full disk no longer empties the watchdog's systemd unit.
        - A cluster that has grown keeps its new size when the added workers are lost,
          so it is not reported as whole.
        - A cluster whose stored idle rule is damaged gets the default rule. It used
          to have none, and billed without end.
        - A container on a machine with AMD or Neuron accelerators gets their device
          files, instead of asking for NVIDIA's.
        - A file that the node's rsync could not write fails the launch or the ``exec``.
          The job used to run on the old file.
        - A head that is lost while workers join is reported within a minute, not
          after 300 seconds.
        - A job does not start while one of its volumes, or a bucket that was mounted
          before a restart, is not mounted. Before, its results landed on the boot
          disk.
        - A job that fills a node's disk fails with that reason. ``logs``, ``cancel``,
          ``exec``, the idle rule and ``sky_down`` go on working. Before, it stayed
          ``RUNNING`` and its machines billed without end.
        - A job waits for its uploads to every mounted bucket, also when one of them
          refuses.
        - A job's ``uv pip``, and its ``pip`` on your own machines, use the index
          that the node's pip settings name.
        - A job's own variables win over those of ``~/.bashrc``.
        - A jobs controller on Kubernetes launches its work in its own context. Before,
          each launch was refused for an unknown setting.
        - A launch no longer deletes a cluster of the same name in another region
          as the loser of a race, unless the two were made within five minutes. It
          asks for ``sky_infra``.
        - A launch or ``exec`` that reuses a cluster under a default name from another
          folder warns. With ``sky_down`` it is refused, and so are ``down``, ``stop``,
          ``cancel`` and ``autostop`` with such a task file.
        - A launch that is still following its job no longer deletes the cluster once
          a later launch or ``autostop`` has called its ``sky_down`` off. ``autostop
          -e sky_down=false`` works on a cluster that can't stop.
        - A launch waits for the boot script to finish, and a job feeds the watchdog
          even if that was armed after the first login. Before, on GCP, the watchdog
          could end a busy cluster after an hour.
        - A launch with ``sky_down`` and no job of its own waits for the cluster's
          other jobs. ``start`` with ``sky_down`` no longer deletes the cluster at
          once, and needs ``sky_idle_minutes``.
        - A machine that ``start`` or ``launch`` has just started gets 10 minutes
          to answer on SSH, not 45 seconds.
        - A managed job on on-demand machines whose cluster has gone after an hour
          unwatched ends as ``FAILED_CONTROLLER``. It used to run again, though it
          may have finished.
        - A managed job that breaks off on healthy machines is repeated three times,
          with back-off, and then fails. Before, it got a new cluster every few seconds
          without end.
        - A managed job that was cancelled on its own cluster, as for idle GPUs, gives
          the reason in ``message``.
        - A managed job whose cluster reaches ``sky_max_hours`` is no longer logged
          as preempted.
        - A managed job with an empty mapping as ``sky_task`` no longer fails on the
          jobs controller.
        - A managed job's copies of read-only folders are removed from the jobs controller
          when it ends.
        - A misspelt ``sky_*`` variable is reported wherever it was set, and so is
          one that lacks its prefix after ``-e``. The bundled example never runs beside
          one.
        - A new Vast instance that can never run is deleted at once, and rules out
          only its host. The launch waited 25 minutes and then ruled out the country.
        - A node that loses Skylaunch's code between two logins now fails with the
          cause. The code was sent again without end.
        - A queued (DWS) rate in GCP's price list no longer passes a cap or wins the
          ranking as an on-demand price. Before, ``H100:8`` could be planned at half
          of what it bills.
        - A quota on a family of machines no longer rules out the whole region, nor
          a market's bad host its country.
        - A region that does not answer after a successful create no longer leads
          to a second cluster, and a failed launch no longer calls a stopped or deleted
          cluster "still up". ``status`` shows no hourly price for a stopped cluster.
        - A sent file that ``setup`` rewrites, such as a lock file, no longer makes
          ``setup`` run at every launch.
        - A single Lambda node works without a private address, and new nodes of a
          larger cluster that lack one are deleted with that cause. No firewall rule
          set is asked for in ``us-south-1``, where rules do not apply.
        - A skylet that was killed is started again within seconds, on every kind
          of node.
        - A skylet with a stuck part stops feeding the watchdog. A job that can never
          start, or whose runner was sent STOP, no longer keeps its machines, and
          neither does the wait for a bucket's upload whose note a full disk has emptied.
        - A task file or an env file that is a pipe or a device is refused. It used
          to hang, or to be read empty by later steps.
        - A value such as ``1:30`` in a task file is text, and no longer a number
          in base 60.
        - A value under ``envs`` that is plainly a path or a short word is no longer
          masked, unless the word is a password.
        - After a reboot, buckets that need no key from the task are mounted again,
          and the job's container is started again.
        - After the role ``request``, two clusters in one play no longer share a plan,
          and a second ``sky_job`` is a second job.
        - An empty ``name`` option is an error, and no longer falls back to ``sky_cluster``.
          Where something is stopped, deleted or cancelled, so is an empty ``owner``,
          ``task``, ``infra``, ``job``, ``pool`` or ``controller`` option, an empty
          ``sky_cluster`` with no task, an empty list of ids, and outside AWX an empty
          ``sky_job``.
        - An error on the jobs controller, such as a full disk or a lost network,
          no longer ends a running job or a pool's worker.
        - An error that Skylaunch does not know, or a reply that it can't read, rules
          out that offer instead of ending the launch. After three like errors, failover
          leaves the region or the provider.
        - An idle cluster that can't end itself no longer refuses every launch and
          job while it goes on billing.
        - An ignore file whose lines end in a bare CR is read, and a rule with many
          stars no longer hangs the launch.
        - Burstable, shared-core and confidential types, and GCP's hosts of TPUs,
          are chosen only as ``instance_type``.
        - Check mode no longer starts a stopped jobs controller, and ``skylaunch jobs
          cancel`` asks before it does.
        - Ctrl-C no longer hangs the playbook, and ``status`` shows the half-built
          cluster as ``INIT``.
        - DigitalOcean - ``down`` and a roll-back wait for a droplet that is still
          being made, and no longer leave it billing. The team's limits rule out all
          regions at once, and ``check`` reports a locked account.
        - Every module honours the task's ``environment``. Credentials there outrank
          the shell's and remembered settings.
        - Every provider reads true and false in its settings in the same way, and
          refuses any other word with the setting's name.
        - Fluidstack - ``down`` keeps an SSH key that another instance uses, which
          it would have locked out, and deletes instances that failed. The RTX 6000
          Ada is found as ``RTX6000-Ada``.
        - GCP types that are not sold on demand are planned only as spot, through
          the queue or into a reservation.
        - Galaxy's importer accepts the archive.
        - Hosts whose login shell is tcsh, csh or fish work. Every command and file
          transfer is decoded by ``sh`` on the host.
        - Hyperbolic - a long cluster name with ``sky_max_hours`` fits the 40 characters
          of a label.
        - IBM Cloud - ``down`` removes the rule that kept a security group from being
          deleted. A new instance that finds no capacity fails at once and says why.
          A reclaimed spot instance can be replaced in another zone.
        - In an import, a relative ``sky_task`` is also looked for beside the importing
          playbook.
        - Input has stated limits, each with a quick refusal - 5,000 nodes or pool
          workers, 10,000 for ``sky_num_jobs``, 256 documents in a file, 1,000 alternatives,
          1 MiB after ``$NAME`` expansion, and 1 MiB for an ignore file.
        - Jobs on GKE find the GPU driver that is mounted at ``/usr/local/nvidia``.
        - Kubernetes GPU nodes are found by EKS's and Nebius's labels, behind the
          taint ``sku=gpu``, and with no label at all.
        - Kubernetes pods fit the runtime class ``nvidia``, restricted Pod Security,
          GKE Autopilot's storage limit, Kueue's queues, Karpenter's consolidation
          and CRI-O's image names.
        - Modules print nothing under ``no_log``, and keep standard output valid under
          a JSON callback.
        - Nebius projects are read with version 2 of that service, as support for
          version 1 has ended.
        - OCI shapes that bill in full while stopped (Dense I/O, HPC and most GPU
          shapes) are no longer stopped as if that ended the bill. The idle rule deletes
          them, with their disks, after 24 idle hours, and the watchdog, the lifetime
          and ``reap`` delete them too.
        - On GCP and Kubernetes the idle rule ends the workers that were added after
          the cluster was made.
        - On RunPod the idle rule and ``stop`` say that only ``/workspace`` is kept.
          They said that the disks are.
        - On ansible-core 2.22, words such as ``0`` and ``head`` are no longer printed
          as ``$REDACTED$`` after the role ``ray``.
        - On your own hosts and on ``local``, a job fails if a folder is mounted where
          the machine has a file, or the reverse, in a folder that the account can
          write to.
        - On your own hosts and on ``local``, what a job writes beside an absolute
          mount lands in the real folder, survives ``down`` and can be renamed onto
          an existing file. It went to a private folder that ``down`` erased; files
          that are still in such a folder are moved to the real one. An empty mount
          point now stands in the real folder until ``down``. Where the account cannot
          make it, writing beside the mount fails with "Read-only file system".
        - Output that is lost to a full disk is marked in the log, and its size is
          in the job's message.
        - RunPod is no longer planned for ``use_spot``, which it has stopped renting.
        - RunPod's ids are right for the B300, H200 NVL, RTX PRO 6000 Max-Q and MIG
          slices, and for Ti, SUPER and V100 cards.
        - Seeweb - a refusal with the status 200 is no longer taken for a success.
          A launch waits for the action that makes the server, prefers the UEFI image
          for GPUs, and skips inactive images.
        - Sending a single file no longer sets the mode of the node's folder that
          holds it to 0700.
        - State is flushed to the disk before it replaces the old file, and so is
          each change of a job. A damaged cache of a cluster's place is rebuilt. A
          damaged job database or ``local`` record is named with its cure, and stops
          neither ``down`` nor the listing of other clusters.
        - The ``cloud`` in ``SKYPILOT_CLUSTER_INFO`` is spelt as in SkyPilot (``AWS``,
          not ``aws``). ``SKYPILOT_USER`` is set, and a ``SKYPILOT_TASK_ID`` under
          ``envs`` is kept.
        - The idle rule and the watchdog wait for ``download`` and for files that
          are being sent.
        - The job's Python sees the machine's packages, and ``pip install --user``
          works. On a newly created machine it is made from the image's ``python3``
          from version 3.10 on, where it used to be 3.11 or later.
        - The labels of a cluster's machines follow the task on AWS, Azure, GCP, Kubernetes
          and Nebius. On AWS, removing one needs ``ec2:DeleteTags``.
        - The login user of a created machine has the groups that its image would
          give it, such as ``docker``.
        - The playbooks ``cancel`` and ``down`` end a job's root processes through
          sudo, and name any that survive. ``down`` also removes the files that a
          job left as root in the node's folder.
        - The text ``"false"`` no longer counts as true in ``config.gcp.prioritize_reservations``,
          ``config.gcp.use_machine_identity`` and ``config.ibm.use_instance_identity``.
        - Vast finds the RTX PRO 6000, and every other GPU that its SDK names.
        - When a machine shows another host key during its first boot, the provider
          is asked for the key again.
        - When a machine shuts down, a job's script gets SIGTERM before its children
          do, so its ``trap`` always runs.
        - When the controller's copy of a log can't be written whole, the error names
          the file, and ``sky_down`` leaves the cluster to the usual idle rule.
        - Where a price list has 0 for a GPU that is priced apart, the machine's price
          is unknown, not that of its host alone.
        - '``autostop`` with both ``sky_max_hours`` and ``sky_down`` no longer gives
          the provider the old deadline back.'
        - '``conda`` is installed when a job first calls it, also from a script. ``conda
          activate`` works with any conda on the job''s path.'
        - '``cpus`` without ``memory`` rents 4 GiB for each CPU, as in SkyPilot, and
          less only when nothing else fits. Before, ``cpus: 2+`` could rent half a
          GiB. Such tasks now cost more; give ``memory`` to rent less. Clusters that
          exist are accepted as they are.'
        - '``down`` and ``pool_down`` fail under AWX when there is no provider to
          ask. A verb fails when its cluster is remembered at a provider that has
          no credentials, no SDK or no hosts in the inventory.'
        - '``download`` no longer delivers a part of a file that was replaced or cut
          short meanwhile, no longer lets one path overwrite another of the same name,
          and fails for a path that it can''t read.'
        - '``setup`` runs again when any sent file, variable or secret has changed,
          and not only those that its text names. It runs once more on a cluster of
          an earlier release.'
        - '``sky_cluster``, a given ``sky_owner`` and ``sky_infra`` narrow ``reap``,
          which prints its scope.'
        - '``sky_down`` belongs to one launch. The next launch without it goes back
          to the idle rule from before, and it and ``autostop -e sky_down=false``
          make the watchdog stop the machines instead of deleting them.'
        - '``sky_infra`` narrows ``down``, ``stop``, ``cancel`` and ``autostop`` to
          a provider, region or zone. If the only cluster of that name is elsewhere,
          they fail and say where. Every verb prefers the twin that it points at.'
        - '``sky_instances`` leaves exactly the named ports open, and refuses where
          the provider can''t close one. Check mode reports a port that would be opened.'
        - '``sky_job`` is no longer widened by ``sky_all`` or ``sky_pool``, and ``jobs_cancel``
          with ``sky_cluster`` cancels only managed jobs of that name.'
        - '``source ~/.bashrc`` works in ``setup`` and ``run``, and its functions,
          aliases and unexported variables are there. As in SkyPilot, ``$-`` has an
          ``i``.'
        - '``start`` keeps the deadline of a machine whose provider had no room for
          the cluster''s record. It used to lift it.'
        - '``status`` warns of each remembered cluster that it could not ask about,
          and lists those that need the settings of their launch.'
        - '``uv pip install`` reaches the job''s Python when that is conda''s or the
          image''s, and with ``--system``. ``sky_package_index`` wins over the node''s
          ``/etc/pip.conf`` for a job''s ``pip``.'
        - aws - p3 and g3 instances boot an image whose driver runs their GPUs.
        - aws, azure, gcp - a quota on one family of machines no longer rules out
          the region's other families.
        - azure - V100, MI300X and A10 sizes get a driver that runs them, and GPU
          sizes boot without Secure Boot.
        - azure - a size that the subscription may not use in a region is passed over
          before anything is created.
        - gcp - a machine that is lost while it is made, or a location that the project
          may not use, no longer ends failover.
        - gcp - machines in a dense reservation are bound to it, and ``skypilot:``
          images become the default one.
        - gcp - one service account serves all of failover, and a new one is waited
          for.
        - gcp - the V100, P100 and P4 get NVIDIA's closed kernel module.
        - ray_start - Ray starts on a machine so busy that its head stalls for over
          5 seconds, and a server that ends while it starts is named with its cause.
        - ray_start - a node that runs on the host's own Python is no longer restarted
          once ``skylet`` has installed a private one.
        - sky_managed_job, sky_pool - a failure after the jobs controller has taken
          the work reports ``changed``.
        - vSphere - a template that was made from an OVA reads our user data. A datastore
          in maintenance is passed over, and a template that is too old for GPUs is
          refused before a clone.
      major_changes:
        - Named volumes on AWS, GCP and Kubernetes. The ``volumes_apply`` playbook,
          the module ``sky_volume`` and ``skylaunch volumes`` make and grow them,
          also from SkyPilot's volume files. A task is planned where its volumes are.
        - Services. ``serve_up``, ``serve_status``, ``serve_logs`` and ``serve_down``,
          and ``skylaunch serve``, keep a task's replicas behind one HAProxy endpoint,
          with autoscaling, spot fall-back, and rolling or blue-green updates.
        - The ``costs`` playbook, the module ``sky_cost_info`` and ``skylaunch cost-report``
          list what has run and its cost, also as CSV and as an HTML page. With ``sky_ledger``,
          controllers share that history in a bucket.
        - The ``metrics`` playbook, the module ``sky_metrics_info`` and ``skylaunch
          metrics`` show each node's use of its CPUs, memory, disks and GPUs, with
          the last hour.
        - The ``storage`` and ``storage_delete`` playbooks, the modules ``sky_storage_info``
          and ``sky_storage``, and ``skylaunch storage`` list and delete volumes,
          buckets and the disks of stopped clusters.
        - The pip package installs the command ``skylaunch``, with SkyPilot's verbs
          and flags, and a Python API, ``import skylaunch``.
        - The provider ``slurm`` runs a cluster as a Slurm allocation, without root,
          through a login node. A task that also allows a cloud goes there when Slurm
          has no room, or waits in the queue with ``sky_retry_for``.
        - '``sky_idle_gpu_minutes`` cancels a job whose GPUs have all been unused
          for that long.'
        - '``sky_max_total_cost`` is a budget in dollars for a cluster or a managed
          job. It holds with no controller, and across stop, start, resizing and recovery.'
      minor_changes:
        - A RunPod pod that may not delete itself stops instead, and ``reap`` also
          ends idle and forgotten pods.
        - A call that a provider asks to have repeated later, with ``Retry-After``,
          waits that long.
        - A file that was written on a node is kept in ``~/sky_replaced``, with a
          warning, before a sent file, a commit, a URL or a bucket's copy replaces
          it.
        - A job of several nodes gets ``GLOO_SOCKET_IFNAME`` where ``/etc/hosts``
          gives the host's name a loopback address, so that PyTorch's gloo reaches
          the other nodes.
        - A job that is queued on a dead or hanging Ray fails after 45 s, not 300
          s.
        - A job that needs no GPU starts ahead of one that waits for GPUs.
        - A job's ``reason`` can be ``disk_full``.
        - A lasting bucket that a launch creates gets the object ``.skylaunch-cluster``,
          by which ``storage`` knows it.
        - A login has the job's ``python``, ``pip``, ``uv`` and conda. On a created
          machine a block at the top of ``~/.bashrc`` does this. For your own hosts
          and ``local``, ``sky_result.cluster.ssh`` now runs a program that opens
          such a shell.
        - A managed job whose runs keep ending within 5 minutes waits longer before
          each launch, and after 20 of them a preemption ends it as ``FAILED_NO_RESOURCE``.
          A pool stops renting when its launches keep breaking.
        - A new example, ``examples/embeddings``, serves a sentence embedding model
          on the CPU.
        - A pool with ``min_workers`` and ``max_workers`` follows the length of its
          queue.
        - A rented GPU machine that lacks NVIDIA's container toolkit gets it for a
          ``docker:`` image. ``sky_nvidia_mirror`` names a mirror of its repository.
        - A stated ``num_nodes`` grows or shrinks a cluster, in ``launch`` and ``sky_instances``.
          It used to be refused. Shrinking deletes the last workers.
        - A task's volumes are mounted in its container, so what a job writes there
          reaches the volume. A container that an earlier version made for a task
          with volumes is made anew by the next launch; copy its results out first.
        - Before ``setup``, a launch checks that a job sees the accelerators that
          were paid for. If not, it fails with the cause and deletes the machines
          that it created. Set ``sky_check_gpus=false`` where ``setup`` installs the
          driver.
        - Bucket mounts honour ``read_only``.
        - Containers have ``sudo``, ``DEBIAN_FRONTEND=noninteractive``, package lists,
          and SSH to each other on port 10022, so that ``mpirun`` works. On a machine
          they also get ``rsync``, ``curl``, ``wget``, ``patch``, ``python`` and ``pip``
          where the image can install them. A container that an earlier version made
          gets all but the variable.
        - Ctrl-C says what goes on running and billing, and the command that ends
          it.
        - Cudo is planned only when it is named, as its on-demand platform has closed.
        - Each node holds back 16 MiB of disk in ``reserve/``, so that a full disk
          can be reported and cleared.
        - In ``sky_result.plan.attempts``, ``outcome`` can also be ``refused`` or
          ``bad host``, and ``blocked`` can also be ``host`` or ``family``.
        - Managed jobs and pools run on the hosts of an inventory, when the jobs controller
          is on this machine or one of them.
        - Modules return ``plan``, ``machines`` or ``nodes`` to pass to the next.
          Roles have variables of their own and register their results. ``launch``
          goes through the roles ``network`` and ``packages``, and its stages have
          tags.
        - No library is preloaded into Ray. A job's ``ray stop`` now ends the cluster's
          Ray too, which is started again while running jobs go on.
        - Nodes have ``~/sky_templates/ray/start_cluster`` and ``stop_cluster``.
        - On Kubernetes, RunPod and Vast, ``image_id`` needs no ``docker:`` prefix.
        - On Kubernetes, a launch says why a node is slow to start a pod, such as
          a volume that can't be mounted. For that, the namespace role needs the optional
          right to list events.
        - 'On OCI and IBM Cloud each new cluster gets an identity with which it ends
          itself, where the account allows that. ``instance_principal: false`` and
          ``remote_identity: NO_UPLOAD`` turn it off.'
        - On Slurm, a ``docker:`` image runs through enroot at a site that has Pyxis
          and no Apptainer.
        - On machines that Skylaunch created, Ray and the skylet come back by themselves
          after a reboot, and queued jobs and the idle rule go on. Where there is
          systemd they run as ``skylaunch-ray.service`` and ``skylaunch-skylet.service``.
          The first ``launch`` on a cluster of version 0.1 restarts its Ray once for
          this; running jobs go on.
        - Only Ray 2.61.0 is patched. Any other, which ``local`` and ``ray_start``
          may meet, gets a plain ``ray start``. The controller may have Ray 2.60.1.
        - Provider settings can stand in ``config.yaml`` in ``SKYLAUNCH_HOME``, for
          the playbooks and the command alike.
        - Rank 0 of a job starts after the other ranks, or after 10 s, so that it
          finds them running.
        - RunPod and Seeweb need no SDK. The extras ``runpod`` and ``seeweb`` still
          exist.
        - RunPod is reached through its REST API v2, as RunPod retires GraphQL in
          early 2027. Existing pods and ``config.runpod.api_endpoint`` keep working.
          The new API does not say when a pod stopped, so ``sky_stopped_age`` no longer
          deletes pods.
        - Seeweb - a server is created with short notes, and gets the cluster's record
          only where they have room for it.
        - Skylaunch runs on ansible-core 2.16 to 2.22. It used to need 2.19.
        - Task files - the ``service`` section and the scaling keys of ``pool`` are
          read and checked. A bad one is an error with its line, also for ``launch``.
        - Tasks on AWS take ``volumes``. They and ``storage`` need more EC2 rights,
          which the policy in ``docs/providers/aws.md`` has.
        - The AWX templates prompt for variables, credentials and inventory. ``download``,
          ``pool_apply`` and ``pool_down`` have templates, and ``down``, ``stop``,
          ``cancel`` and ``autostop`` ask for the place. Run ``awx/configure.yml``
          again to get this.
        - The bundled example says that it is the example.
        - The inventory plugin takes ``cache`` and Ansible's other options for an
          inventory cache.
        - The new variable ``sky_setup`` is ``auto``, ``always`` or ``never``. A skipped
          ``setup`` is said in one line.
        - The new variables ``sky_instance_type``, ``sky_image_id``, ``sky_disk_size``,
          ``sky_disk_tier``, ``sky_network_tier`` and ``sky_ports`` replace those
          keys of a task.
        - The plan marks a provider that is experimental, and a machine that is smaller
          than the default. Rows of ``sky_result.plan`` then have ``experimental``
          or ``notes``.
        - The roles ``ray`` and ``skylet`` work on your own hosts. With ``ray_head``,
          the workers get the head's address and token by themselves.
        - The smoke test, ``python -m tests.smoke``, writes a report without secrets
          or account ids.
        - The stdout callback ``skylaunch.cluster.quiet`` shows little besides a job's
          output, the summary and errors.
        - The table of ``reap`` shows each cluster's owner.
        - The variable ``sky_envs`` also takes ``NAME=VALUE`` and bare names, as text
          or in a list.
        - The watchdog's patience can be changed on a machine that runs, and the new
          value lasts across reboots.
        - There are example playbooks that compose the roles, declare clusters in
          ``group_vars``, and use ``gcp_mig``.
        - Vast leaves out hosts with an old driver, a poor record or a slow line.
          ``min_cuda_version``, ``min_reliability`` and ``min_download_mbps`` under
          ``config.vast`` move these floors.
        - With ``sky_roles``, a node on a host of your inventory joins that host's
          groups and gets its variables. In a later play that is meant for the hosts
          alone, write ``GROUP:!sky_nodes``, or set ``runtime_sky_keep_groups`` to
          false.
        - '``config.slurm`` in a task file is now read. It used to be ignored with
          a warning.'
        - '``docs/providers.md`` says what each provider was checked against, when,
          and its known limits. Fluidstack and Hyperbolic are marked experimental.'
        - '``down`` and ``stop`` take several clusters, with ``sky_matching`` or ``sky_all_clusters``.'
        - '``down``, ``stop``, ``cancel``, ``download``, ``jobs_cancel`` and ``pool_down``
          say what they did. When they find nothing, they say which providers were
          asked and which names exist. ``cancel`` on a cluster with no job succeeds.'
        - '``launch``, ``start`` and ``exec`` end with a summary. The rules for ending
          are printed in full only when they change.'
        - '``ray_start`` and ``skylet`` have ``state: absent``, and ``enabled`` for
          starting at boot.'
        - '``reap`` logs in to rented machines that can''t end themselves, and applies
          their idle rule and the rule for forgotten machines. ``sky_timer_minutes``
          puts it on a timer, and ``autostop`` now works on those providers.'
        - '``sky_instances``, ``sky_plan`` and ``sky_network`` take every key of a
          task''s ``resources`` as an option, and options have real types. Every form
          that was accepted still is.'
        - '``sky_job_name`` names a job, and ``sky_job`` takes names.'
        - '``sky_job`` and ``sky_logs`` return ``stdout``, ``stdout_lines`` and ``rc``.'
        - '``sky_limit`` has ``queue`` list only the newest jobs and the unfinished
          ones, which is quick however long the history.'
        - '``sky_network`` has ``state: absent``, and the modules are in the action
          group ``skylaunch.cluster.sky``.'
        - '``skylaunch ssh`` opens a shell in the job''s environment on any node,
          and forwards ports. ``ssh_config`` in ``SKYLAUNCH_HOME`` lets ssh, scp and
          editors find clusters by name.'
        - '``status`` shows a cluster''s address, jobs, idle rule and endpoints; ``queue``
          each job''s command; ``gpus`` common GPUs first.'
        - '``watchdog_minutes`` sets how long a machine without a skylet lives. ``sky_instances``
          renews that at each run, says when it ends, and takes ``wait: false``.'
        - check - with ``sky_deep=true`` it tries a launch's image, quota and dry
          run on AWS, GCP and Azure, and rents nothing. On AWS the quota needs ``servicequotas:GetServiceQuota``.
        - gcp_mig - a smaller ``size``, down to 0, now shrinks the group. It was an
          error. ``machines`` lists the oldest first.
        - gcp_mig - takes ``auth_kind``, ``service_account_file``, ``service_account_contents``
          and ``access_token``, as google.cloud does, and heeds ``GCP_AUTH_KIND``.
        - jobs_launch - with ``sky_num_jobs``, each line of output shows its job,
          and the error names every job that failed.
        - jobs_queue - lists both jobs controllers where there are two, and each job
          and pool has the key ``controller``.
        - ray_start - add ``head_timeout``, after which a worker gives up on a head
          that does not answer.
        - sky_task_info - each task has ``service`` and ``pool``.
      release_summary: There is now a command, ``skylaunch``, with SSH by name; a
        history of costs, budgets and named volumes; services behind HAProxy; and
        a provider for Slurm. The modules and roles can be combined in your own playbooks,
        clusters can be resized, and Ray and the skylet come back after a reboot.
        Skylaunch runs on ansible-core 2.16 and later. Clusters that 0.1.0 launched
        keep working.
      security_fixes:
        - A password in a URL is masked in every message, also where the URL was put
          in the wrong place. Such a URL is refused as a name.
        - Narrowing ``ssh_source_ranges`` now closes SSH to everyone else on AWS,
          Azure, GCP and IBM, also on a cluster that is up. On AWS this needs ``ec2:RevokeSecurityGroupIngress``.
    fragments:
      - ansible-versions.yml
      - boot.yml
      - choice.yml
      - command-question.yml
      - command.yml
      - containers.yml
      - convergence.yml
      - cost-history.yml
      - daemons.yml
      - embeddings-example.yml
      - engine.yml
      - failover.yml
      - files.yml
      - first-launch-aws-azure-gcp.yml
      - gpus.yml
      - input-limits.yml
      - job-shell.yml
      - jobs-controller.yml
      - kept-groups.yml
      - login-shells.yml
      - markets.yml
      - metrics-and-storage.yml
      - provider-plumbing.yml
      - ray-and-skylet.yml
      - ray-start.yml
      - real-kubelet.yml
      - reap.yml
      - resize.yml
      - service-section.yml
      - services.yml
      - signal-order.yml
      - six-providers.yml
      - slurm-enroot.yml
      - slurm.yml
      - summary.yml
      - terminal.yml
      - verbs.yml
    modules:
      - description: Report what clusters, managed jobs and services have cost
        name: sky_cost_info
        namespace: ''
      - description: Show what a cluster's nodes use of their CPUs, memory, disks
          and GPUs
        name: sky_metrics_info
        namespace: ''
      - description: Install the system packages that a cluster's nodes need
        name: sky_packages
        namespace: ''
      - description: Keep a task's replicas behind one endpoint
        name: sky_service
        namespace: ''
      - description: List services and their replicas
        name: sky_service_info
        namespace: ''
      - description: Show the log of a service's replica, balancer or controller
        name: sky_service_logs
        namespace: ''
      - description: Delete a volume, a bucket, or a stopped cluster with its disks
        name: sky_storage
        namespace: ''
      - description: List the storage that bills while no machine runs
        name: sky_storage_info
        namespace: ''
      - description: Make, grow or delete a named volume
        name: sky_volume
        namespace: ''
    plugins:
      callback:
        - description: Show a job's output, the summary and errors, and little else
          name: quiet
          namespace: null
      connection:
        - description: Run tasks on a node of a cluster on Slurm, which has no sshd
          name: srun
          namespace: null
    release_date: '2026-12-31'
