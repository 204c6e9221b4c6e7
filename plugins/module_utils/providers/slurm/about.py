"""What is known of the `slurm` provider without loading it."""

from __future__ import annotations

from ...cluster.provider import About
from ...plan.offer import Capabilities
from . import ways_in

ABOUT = About(
    name="slurm",
    title="Slurm",
    capabilities=Capabilities(
        ports=True,  # the site's firewalls are left as they are
        self_stop=True,
        boot_script=False,
        rented=False,
        own_machines=True,
        shared_nodes=True,
        live_offers=True,
    ),
    has_credentials=lambda context: bool(ways_in.find(context)),
    credentials_hint=(
        f"Describe a login node in ~/.slurm/config or in the file that {ways_in.CONFIG_VARIABLE} names, "
        f"put one in the inventory's group {ways_in.GROUP}, or run this where sbatch is installed."
    ),
    tested_against="Real Slurm 22.05 with accounts, on machines in namespaces, with made-up GPUs and no cgroups",
    forgotten_machine=(
        "An allocation whose launch was cut off releases itself; any other lasts until `down`, an idle rule that "
        "deletes, or its time limit"
    ),
    settings=(
        "account",
        "allowed_clusters",
        "cluster_configs",
        "cpu_partition",
        "gpu_partition_map",
        "provision_timeout",
        "python",
        "qos",
        "quota",
        "reservation",
        "sbatch_options",
        "tmpdir",
        "watchdog_minutes",
        "workdir",
    ),
)
