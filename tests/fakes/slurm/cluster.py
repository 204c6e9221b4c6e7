"""Debian's Slurm on test machines: a login node that also has the controller and the accounts, and compute nodes.

The users have no sudo, their homes are shared, and the compute nodes have no sshd. The GPUs are made up.
"""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.skylaunch.cluster.plugins.module_utils.node import pins, stages
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.prepare import _runtime_image, apptainer
from tests.testbed import store

NAME = "lab"
USERS = ("ada", "bo")
CPUS, GPUS = 8, 4

# No cgroups: the machines share the kernel of the host, whose own are not ours to change.
SLURM_CONF = """\
ClusterName=lab
SlurmctldHost=login
SlurmUser=slurm
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldPidFile=/var/spool/slurmctld/pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=2
SlurmdParameters=config_overrides
MessageTimeout=60
ReturnToService=2
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
AccountingStorageEnforce=associations,limits,qos
GresTypes=gpu
NodeName=n[1-{count}] CPUs={cpus} RealMemory=32768 Gres=gpu:h100:{gpus}
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE
PartitionName=spare Nodes=ALL MaxTime=INFINITE
PartitionName=short Nodes=ALL MaxTime=30 AllowAccounts=vision
"""
SLURMDBD_CONF = """\
DbdHost=login
SlurmUser=slurm
MessageTimeout=60
LogFile=/var/log/slurm/slurmdbd.log
PidFile=/var/spool/slurmctld/dbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
"""
_START = """
for user; do id "$user" >/dev/null 2>&1 || useradd --no-create-home --shell /bin/bash --password '*' "$user"; done
install -d /var/spool/slurmd
install -d -o munge /run/munge
install -d -o slurm /var/spool/slurmctld /var/log/slurm
setpriv --reuid=munge --regid=munge --init-groups munged
"""
_START_CONTROLLER = """
database="mariadbd --no-defaults --user=root --datadir=/var/lib/accounts --innodb-log-file-size=8M"
mkdir /var/lib/accounts /run/mysqld
printf 'create database mysql;\\nuse mysql;\\n' | cat - /usr/share/mysql/mysql_system_tables.sql | $database --bootstrap
setsid --fork $database --skip-grant-tables --bind-address=127.0.0.1 </dev/null >/var/log/mariadb.log 2>&1
until [ -S /run/mysqld/mysqld.sock ]; do sleep 0.1; done
chown slurm /etc/slurm/slurmdbd.conf
chmod 600 /etc/slurm/slurmdbd.conf
slurmdbd
until sacctmgr show cluster >/dev/null 2>&1; do sleep 0.2; done
sacctmgr -i add cluster lab
sacctmgr -i add qos urgent
sacctmgr -i add account physics,vision
sacctmgr -i add user ada account=physics,vision defaultaccount=physics qos=normal,urgent
sacctmgr -i add user bo account=physics
slurmctld
"""
# Gives a node's new folder the runtime of the image, just before the first program starts in it.
_PYTHON_WITH_RUNTIME = f"""#!/bin/sh
if [ "$4" = serve ] && mkdir "${{3%/*}}/runtime" "${{3%/*}}/bin" 2>/dev/null; then
    (cd {_runtime_image.FOLDER} && cp -R stages "${{3%/*}}" && cp -R runtime/bin runtime/pyvenv.cfg "${{3%/*}}/runtime")
    ln -s {_runtime_image.FOLDER}/runtime/lib "${{3%/*}}/runtime"
    ln -s {_runtime_image.FOLDER}/bin/* "${{3%/*}}/bin"
fi
exec /usr/bin/python3 "$@"
"""


class SlurmCluster:
    def __init__(self, bed, nodes=2, with_runtime=True, with_apptainer=False):
        """`with_runtime` spares each launch the install of Ray."""
        if not (store.has("slurm") and store.has("runtime")):
            raise RuntimeError("Slurm's image is not built: python -m tests.prepare testbed slurm")
        self.bed, self.folder = bed, bed.new_folder()
        self.folder.mkdir()
        common = {"image": "slurm", "user": USERS[0], "sudo": False}
        self.login = bed.add("login", **common)
        self.nodes = [bed.add(f"n{number + 1}", sshd=False, gpus=GPUS, **common) for number in range(nodes)]
        machines = [self.login, *self.nodes]
        shutil.copytree(self.login.path("/home"), self.folder / "home")
        for machine in machines:
            self._configure(machine, machines)
            if with_apptainer:
                _add_apptainer(machine)
        for node in self.nodes if with_runtime else ():
            _add_runtime(node)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._start, machines))
        for user in USERS:
            self._make_home(user)
        for node in self.nodes:
            node.run(["slurmd"])
        wait_for(lambda: self.ask("sinfo", "-h", "-o%T").split() == ["idle"], "Slurm's nodes", 120, longest_pause=0.5)

    def _configure(self, machine, machines):
        subprocess.run(["mount", "--bind", self.folder / "home", machine.path("/home")], check=True)
        files = {
            "/etc/hosts": "127.0.0.1 localhost\n" + "".join(f"{each.ip} {each.name}\n" for each in machines),
            "/etc/slurm/slurm.conf": SLURM_CONF.format(count=len(self.nodes), cpus=CPUS, gpus=GPUS),
            "/etc/slurm/gres.conf": f"Name=gpu Type=h100 File=/dev/nvidia[0-{GPUS - 1}]\n",
            "/etc/slurm/slurmdbd.conf": SLURMDBD_CONF,
            "/etc/slurm/cgroup.conf": "CgroupPlugin=cgroup/v1\n",  # or slurmd looks for a mounted one
        }
        for path, content in files.items():
            machine.path(path).write_text(content)

    def _start(self, machine):
        machine.start()
        machine.run(["sh", "-ec", _START + _START_CONTROLLER * (machine is self.login), "sh", *USERS], timeout=400)

    def _make_home(self, user):
        self.login.run(["install", "-d", "-m", "700", f"/home/{user}"])
        self.login.authorize(self.bed.public_key, user)
        self.login.run(["chown", "-R", f"{user}:", f"/home/{user}"])

    def ask(self, *argv, user="root"):
        """Runs a command on the login node."""
        return self.login.run(list(argv), user=user).stdout.strip()

    def queue(self, fields="%i"):
        return self.ask("squeue", "--noheader", f"--format={fields}").splitlines()

    def submit(self, user, *options):
        """A job that has nothing to do with Skylaunch, and runs until it is cancelled. Returns once it runs."""
        job = self.ask("sbatch", "--parsable", "--output=/dev/null", "--wrap=exec sleep 86400", *options, user=user)
        wait_for(lambda: f"{job} RUNNING" in self.queue("%i %T"), "the job to run", 120, longest_pause=0.5)
        return job

    def calls_by(self, user):
        """How many requests slurmctld has had from the user."""
        return int(re.search(rf"^\s*{user} .* count:(\d+)", self.ask("sdiag"), re.MULTILINE)[1])

    def clear(self):
        for user in USERS:
            self.ask("scancel", f"--user={user}")
        wait_for(lambda: not self.queue(), "an empty queue", 120, longest_pause=0.5)

    def ssh_config(self, user=USERS[0]):
        """A file like ~/.slurm/config."""
        path = self.folder / f"config-{user}"
        self.bed.host_variables(self.login)
        lines = [f"Host {NAME}", f"HostName {self.login.ip}", f"User {user}", f"IdentityFile {self.bed.key}"]
        path.write_text("\n  ".join([*lines, f"UserKnownHostsFile {self.bed.folder}/known_hosts"]) + "\n")
        return path

    def environment(self, user=USERS[0]):
        return {"SKYLAUNCH_SLURM_CONFIG": str(self.ssh_config(user))}

    def logs(self):
        """For a test that has failed."""
        paths = [path for machine in (self.login, *self.nodes) for path in machine.path("/var/log/slurm").glob("*")]
        paths += self.folder.glob("home/*/.skylaunch-slurm/*.log")
        return "\n".join(f"== {path}\n{path.read_text()[-600:]}" for path in paths)


def _add_runtime(node):
    layout = Layout(node.path(_runtime_image.FOLDER))
    stages.mark_done(layout, "uv", stages.digest_of(pins.UV))
    stages.mark_done(layout, "python", stages.digest_of(_runtime_image.PYTHON_VERSION))
    for path in (layout.stages, *layout.stages.iterdir()):
        path.chmod(0o755)
    add_program(node, "python3", _PYTHON_WITH_RUNTIME)


def _add_apptainer(machine):
    home = apptainer.HOME
    machine.path(home).mkdir(parents=True)
    subprocess.run(["mount", "--bind", "-o", "ro", home, machine.path(home)], check=True)
    add_program(machine, "apptainer", f'#!/bin/sh\nAPPTAINER_NO_HTTPS=1 exec {home}/bin/apptainer "$@"\n')


def add_program(machine, name, text):
    path = machine.path(f"/usr/local/bin/{name}")
    path.write_text(text)
    path.chmod(0o755)
