"""`ray stop` ends whatever looks like Ray on the machine, so this runs in a PID namespace of its own."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.integration.skylet.cluster import Cluster
from tests.support.needs import need_programs, need_root
from tests.support.paths import REPOSITORY
from tests.support.users_ray import START_RAY

JOB = """
set -e
export RAY_AUTH_TOKEN=its-own
if [ $SKYPILOT_NODE_RANK = 0 ]; then
    RAY_TMPDIR=$SHARED/own start_ray "$OWN_RAY" start --include-dashboard=false
    "$OWN_RAY" stop --force
    # Once more, politely, while the keeper is bringing the cluster's Ray back.
    until pgrep -x gcs_server; do sleep 0.1; done
    "$OWN_RAY" stop
    touch "$SHARED/stopped"
fi
until [ -e "$SHARED/stopped" ]; do sleep 0.2; done
echo survived
"""


def test_fault_24_a_job_starts_and_stops_a_ray_of_its_own():
    need_root()
    need_programs("unshare")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # short enough for Ray's sockets
        isolated = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        subprocess.run([*isolated, sys.executable, "-m", __name__, folder], cwd=REPOSITORY, check=True)


def scenario(folder):
    assert os.getpid() == 1
    cluster = Cluster(folder, 2)
    cluster.start_skylet()
    cluster.start_ray()
    raylets = cluster.running("raylet/raylet")
    assert len(raylets) == 2
    for pid in raylets:  # Ray preloads a library of its own, but none comes from a node's folder
        assert not re.search(rf"{folder}/.*\.so$", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    job = cluster.run(START_RAY + JOB, envs={"OWN_RAY": str(Path(sys.executable).with_name("ray")), "SHARED": folder})
    assert job["status"] == "SUCCEEDED" and job["log"].count("survived") == 2, job["log"]
    assert not set(raylets) & set(cluster.running("raylet/raylet"))
    assert cluster.run("true")["exit_codes"] == [0, 0]


if __name__ == "__main__":
    scenario(sys.argv[1])
