"""Starts test hosts and the fake providers, for trying launches by hand: python -m tests.testbed"""

import argparse
import contextlib
import importlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.isolation import isolate
from tests.support.paths import REPOSITORY
from tests.testbed import qemu
from tests.testbed.bed import Testbed

FAKES = sorted(path.parent.name for path in REPOSITORY.glob("tests/fakes/*/manual.py"))
IMAGE_HELP = "default: bare, with no Python. With vm, the hosts and the machines of AWS and GCP are virtual machines"


def read_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.testbed", description=__doc__.partition(":")[0])
    parser.add_argument("--hosts", type=int, help="how many hosts the group `hosts` gets (default: 3, or 1 VM)")
    parser.add_argument("--image", choices=["bare", "prepared", "vm"], default="bare", help=IMAGE_HELP)
    parser.add_argument("--delay", type=float, default=0, metavar="MS", help="round-trip delay of each host's SSH")
    parser.add_argument("--fakes", nargs="*", choices=FAKES, default=FAKES, help="the fakes to start (default: all)")
    parser.add_argument("--run", nargs=argparse.REMAINDER, help="run this command in the test bed, and end with it")
    return parser.parse_args()


def boot_hosts(bed, arguments):
    count = arguments.hosts if arguments.hosts is not None else 1 if bed.virtual else 3
    hosts = [bed.boot(image=arguments.image, delay_ms=arguments.delay) for _number in range(count)]
    if bed.virtual and hosts:
        print("Waiting for the virtual machines to boot.", file=sys.stderr)
        for host in hosts:
            if not host.wait_until("systemctl is-active --quiet multi-user.target"):
                raise RuntimeError(f"{host.name} did not boot: {host.console}")
    return hosts


def start_fakes(names, bed, stack):
    environment = {}
    for name in names:
        try:
            environment |= stack.enter_context(importlib.import_module(f"tests.fakes.{name}.manual").serve(bed))
        except Exception as error:
            print(f"The fake {name} did not start: {error!r}", file=sys.stderr)
    return {name: str(value) for name, value in environment.items()}


def describe(bed, environment):
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in environment.items())
    (bed.folder / "environment").write_text(exports)
    inside = ["nsenter", f"--target={os.getpid()}", "--net", "--mount", f"--wdns={Path.cwd()}"]
    print(
        f"The inventory:\n\n{Path(environment['ANSIBLE_INVENTORY']).read_text()}\nThe environment:\n\n{exports}\n"
        f"Enter the test bed from another terminal, as root, and launch:\n\n{shlex.join(inside)}\n"
        f". {bed.folder}/environment\n"
        "ansible-playbook skylaunch.cluster.launch -e sky_infra=inventory/hosts -e sky_run=hostname\n\n"
        "Ctrl-C ends the test bed and erases it.",
        flush=True,
    )


def main():
    arguments = read_arguments()
    if os.geteuid() != 0:
        return "The test bed needs root."
    virtual = arguments.image == "vm"
    if virtual and not qemu.can_run_here():
        return f"Virtual machines need an x86-64 host with these Debian packages: {' '.join(qemu.PACKAGES)}"
    steps = ["testbed", "vm"] if virtual else ["testbed"]
    steps += ["slurm"] * ("slurm" in arguments.fakes)
    subprocess.run([sys.executable, "-m", "tests.prepare", *steps], cwd=REPOSITORY, check=True)
    if not isolate():
        return "This system allows no network namespace."
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Testbed(virtual) as bed, contextlib.ExitStack() as stack:
        hosts = boot_hosts(bed, arguments)
        environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "ANSIBLE_INVENTORY": str(bed.inventory(bed.folder / "hosts.yml", {"hosts": hosts})),
            "SKYLAUNCH_HOME": str(bed.folder / "home"),
            **start_fakes(arguments.fakes, bed, stack),
        }
        if arguments.run:
            return subprocess.run(arguments.run, env={**os.environ, **environment}, check=False).returncode
        describe(bed, environment)
        signal.pause()
    return 0


sys.exit(main())
