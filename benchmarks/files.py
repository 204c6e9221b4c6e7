"""Times sending a workdir over SSH, beside plain rsync: python -m benchmarks.files [FILES [ROUND_TRIP_MS]]."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import files
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.nodes import open_nodes

from tests.integration.files.conftest import Cluster
from tests.support.isolation import isolate
from tests.testbed.bed import Testbed

FILE_BYTES = 2**30 // 50_000


def seconds(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def measure(folder, bed, count, round_trip):
    workdir = folder / "work"
    for number in range(count):
        (workdir / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (workdir / str(number // 100) / f"{number}.bin").write_bytes(os.urandom(FILE_BYTES))
    (workdir / ".gitignore").write_text("".join(f"*.kind{number}\n" for number in range(100)))
    cluster = Cluster(folder, bed, [bed.boot(delay_ms=round_trip)])
    cluster.launch({"run": "true"})
    with open_nodes(cluster.last.env, cluster.nodes) as nodes:
        *ssh, _end_of_options, host = nodes[0].channel.prefix
    rsync = ["rsync", "-az", "--filter=:- .gitignore", "-e", shlex.join(ssh), f"{workdir}/", f"{host}:peer"]
    print(f"{count} files, {count * FILE_BYTES / 2**20:.0f} MiB, {round_trip} ms a round trip")
    for case in ("first time", "nothing new", "one file edited"):
        if case == "one file edited":
            (workdir / "0/0.bin").write_text("edited")
        call = cluster.caller(workdir=str(workdir))
        ours = seconds(lambda call=call: call(files.send, cluster.nodes, workdir_only=True))
        peer = seconds(lambda: subprocess.run(rsync, check=True))
        print(f"{case:16} Skylaunch {ours:6.2f} s   rsync -az {peer:6.2f} s")
    cluster.down()


def main(count=50_000, round_trip=50):
    if not isolate():
        raise SystemExit("This needs a network namespace: run it as root.")
    with tempfile.TemporaryDirectory() as folder, Testbed() as bed:
        measure(Path(folder), bed, count, round_trip)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
