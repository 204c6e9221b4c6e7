"""`skylaunch cost-report`, with its CSV file and its page, over ledgers of two sizes, each as a whole process.

Usage: python -m benchmarks.cost_report [--rows 10000] [--repeats 3]
Fails if ten times the rows take more than ten times the CPU time or the memory.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.sightings import Seen, Sighting, Site, Subject
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.store import Ledger

YEAR = 365 * 86400


def sightings(rows):
    """A year of clusters of 1 to 4 nodes. Names come back, and one end in five was not seen."""
    dice, beginning = random.Random(0), time.time() - YEAR
    for row in range(rows):
        cluster = ClusterId(f"user-{row % 20}", f"train-{row % (rows // 5)}")
        site, start = Site(cluster.key, "aws", "us-east-1"), beginning + row / rows * (YEAR - 86400)
        labels = {"team": f"team-{row % 7}"}
        subject = Subject(
            cluster.name, cluster.owner, "aws/us-east-1/us-east-1a", start, 1.5, "g5.xlarge", labels=labels
        )
        machines = tuple(Seen(f"i-{row:014x}{slot}", "billing", start, start) for slot in range(dice.randint(1, 4)))
        yield Sighting(start + 40, site, subject, machines, asked_at=start)
        end, ids = start + dice.uniform(600, 80000), tuple(machine.id for machine in machines)
        yield Sighting(end, site, subject, machines, ended=ids) if row % 5 else Sighting(end, site)


def measure(rows, repeats):
    """The least of the runs: seconds, CPU seconds and MiB."""
    with tempfile.TemporaryDirectory() as folder:
        home, runs = Path(folder), []
        Ledger(home).folder.mkdir()
        with Ledger(home).file.open("wb") as file:
            file.writelines(each.encode() + b"\n" for each in sightings(rows))
        files = ["--report-file", str(home / "costs.csv"), "--report-file", str(home / "costs.html")]
        command = [sys.executable, "-m", "skylaunch", "cost-report", "--all", *files]
        environ = {"HOME": folder, "SKYLAUNCH_HOME": folder, "PATH": os.defpath}
        for _run in range(repeats):
            began = time.monotonic()
            with subprocess.Popen(command, env=environ, stdout=subprocess.DEVNULL) as process:
                _pid, status, usage = os.wait4(process.pid, 0)
            runs.append((time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
            if status or len((home / "costs.csv").read_bytes().splitlines()) != rows + 1:
                sys.exit("The report failed, or does not have every row.")
    return [min(column) for column in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    small, large = (measure(rows, options.repeats) for rows in (options.rows, 10 * options.rows))
    ratios = [more / less for less, more in zip(small, large, strict=True)]
    print(f"{'rows':>8} {'seconds':>8} {'CPU s':>8} {'MiB':>8}")
    for title, figures in ((options.rows, small), (10 * options.rows, large), ("ratio", ratios)):
        print(f"{title:>8}", *(f"{figure:8.1f}" for figure in figures))
    if max(ratios[1:]) > 10:
        sys.exit("The report grows faster than its rows.")


if __name__ == "__main__":
    main()
