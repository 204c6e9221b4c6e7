"""The ways from hosts to a running job that benchmarks.launch compares. Each step returns seconds to the first line."""

import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import pins

from tests.support.ansible import BIN, Controller

MARK = "first-line-42"
JOB = "echo first-line-$((6 * 7))"  # so that an echo of the command is not taken for its output
PACKAGES = "python3 rsync ca-certificates curl wget netcat-openbsd gcc libc6-dev patch pciutils fuse3"
APT_GET = "sudo DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends"
APT = f"{APT_GET} update && {APT_GET} install {PACKAGES}"
GET_UV = (
    "import io, re, sys, urllib.parse as p, urllib.request as r, zipfile; page = sys.argv[1] + '/uv/'; "
    "link = re.search(r'href=.([^#]+.whl)', r.urlopen(page).read().decode())[1]; "
    "wheel = zipfile.ZipFile(io.BytesIO(r.urlopen(p.urljoin(page, link)).read())); "
    "open('uv', 'wb').write(wheel.read(next(n for n in wheel.namelist() if n.endswith('scripts/uv'))))"
)
RAY = "RAY_AUTH_TOKEN=benchmark env/bin/ray"
HEAD = f"{RAY} start --head --port=6379 --disable-usage-stats --include-dashboard=false"
AWAIT_NODES = (
    "import ray, sys, time; ray.init('auto', log_to_driver=False)\n"
    "while sum(n['Alive'] for n in ray.nodes()) < int(sys.argv[1]): time.sleep(0.1)"
)


def until_first_line(commands, env, cwd):
    """Runs the commands in turn, each to its end."""
    began, seconds, said = time.perf_counter(), None, []
    for command in commands:
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=env, cwd=cwd, text=True, errors="replace", **options) as process:
            for line in process.stdout:
                said.append(line)
                seconds = seconds or (time.perf_counter() - began if MARK in line else None)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{''.join(said[-40:])}")
    return seconds or time.perf_counter() - began


class Contender:
    def __init__(self, bed, hosts, folder):
        self.bed, self.hosts, self.folder = bed, hosts, folder
        self.controller = Controller(folder)
        self.env = {**self.controller.env, "PYTHONUNBUFFERED": "1"}
        (folder / "work").mkdir()
        (folder / "work" / "job.sh").write_text(JOB)

    def time(self, *commands):
        return until_first_line(commands, self.env, self.folder)

    @property
    def install(self):
        index = self.bed.published_index_url
        runtime = (
            f"./uv venv -q env && ./uv pip install -q -p env --default-index {index} {' '.join(pins.RUNTIME_PACKAGES)}"
        )
        return f"python3 -c {shlex.quote(GET_UV)} {index} && chmod +x uv && {runtime}"

    def ssh(self, host):
        trust = ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR"]
        return ["ssh", "-i", str(self.bed.key), *trust, f"{host.user}@{host.ip}"]

    def on_all(self, line_for):
        def run(host):
            self.time([*self.ssh(host), line_for(host)])

        began = time.perf_counter()
        with ThreadPoolExecutor(len(self.hosts)) as pool:
            list(pool.map(run, self.hosts))
        return time.perf_counter() - began

    @property
    def job_when_all_are_ready(self):
        wait = f"timeout 300 env/bin/python -c {shlex.quote(AWAIT_NODES)} {len(self.hosts)}"
        return f"RAY_AUTH_TOKEN=benchmark {wait} && sh work/job.sh"

    def close(self):
        pass


class Skylaunch(Contender):
    def __init__(self, bed, hosts, folder):
        super().__init__(bed, hosts, folder)
        self.controller.inventory = bed.inventory(folder / "hosts.yml", {"gpus": hosts})
        task = {
            "num_nodes": len(hosts),
            "workdir": "work",
            "run": "sh job.sh",
            "resources": {"infra": "inventory/gpus"},
        }
        self.controller.variables = {"sky_task": "task.yaml", "sky_package_index": bed.published_index_url}
        (folder / "task.yaml").write_text(yaml.safe_dump(task))

    def playbook(self, name):
        given = [word for pair in self.controller.variables.items() for word in ("-e", "=".join(pair))]
        words = ["-i", self.controller.inventory, *given, "-e", "sky_result_file=result.json"]
        return self.time([BIN / "ansible-playbook", f"skylaunch.cluster.{name}", *words])

    def cold(self):
        return self.playbook("launch")

    warm = cold

    def exec(self):
        return self.playbook("exec")

    def close(self):
        self.playbook("down")


class Command(Skylaunch):
    """The `skylaunch` command."""

    def verb(self, *words):
        return self.time([sys.executable, "-m", "skylaunch", *words])

    def cold(self):
        site = ("--inventory", self.controller.inventory, "--package-index", self.bed.published_index_url)
        return self.verb("launch", "-y", "-c", "dev", "task.yaml", *site)

    warm = cold

    def exec(self):
        return self.verb("exec", "dev", "task.yaml")

    def close(self):
        self.verb("down", "-y", "dev")


class RayUp(Contender):
    """Ray's own on-premises provider. It needs rsync on the hosts before its first step."""

    def __init__(self, bed, hosts, folder):
        super().__init__(bed, hosts, folder)
        # The newer autoscaler never brings up this provider's workers.
        self.env |= {"RAY_AUTH_TOKEN": "benchmark", "RAY_TMPDIR": str(folder), "RAY_enable_autoscaler_v2": "0"}
        profile = (
            "echo 'export PATH=~/env/bin:$PATH RAY_AUTH_TOKEN=benchmark' | cat - ~/.bashrc > rc && mv rc ~/.bashrc"
        )
        cluster = {
            "cluster_name": folder.name,
            "provider": {"type": "local", "head_ip": hosts[0].ip, "worker_ips": [host.ip for host in hosts[1:]]},
            "auth": {"ssh_user": hosts[0].user, "ssh_private_key": str(bed.key)},
            "min_workers": len(hosts) - 1,
            "max_workers": len(hosts) - 1,
            "file_mounts": {"~/work": str(folder / "work")},
            "setup_commands": [f"[ -e env ] || {{ {self.install} && {profile}; }}"],
            "head_start_ray_commands": [
                f"RAY_enable_autoscaler_v2=0 {HEAD} --autoscaling-config=~/ray_bootstrap_config.yaml"
            ],
            "worker_start_ray_commands": [f"{RAY} start --address=$RAY_HEAD_IP:6379"],
        }
        (folder / "ray.yaml").write_text(yaml.safe_dump(cluster))

    def ray(self, verb, *words):
        return [BIN / "ray", verb, "ray.yaml", *words]

    def cold(self):
        up = self.ray("up", "--yes", "--disable-usage-stats", "--no-config-cache")
        return self.on_all(lambda host: APT) + self.time(up, self.ray("exec", self.job_when_all_are_ready))

    def warm(self):
        return self.time(
            self.ray("up", "--yes", "--disable-usage-stats", "--no-restart"), self.ray("exec", "sh work/job.sh")
        )

    def exec(self):
        return self.time(self.ray("rsync-up", "work/", "~/work"), self.ray("exec", "sh work/job.sh"))


class Floor(Contender):
    """Just the necessary commands, over parallel SSH."""

    def cold(self):
        head = self.hosts[0]
        start = {True: HEAD, False: f"{RAY} start --address={head.ip}:6379"}
        seconds = self.on_all(lambda host: f"{APT} && {self.install} && {start[host is head]} >/dev/null 2>&1")
        return seconds + self._send_and_run(self.job_when_all_are_ready)

    def warm(self):
        return self._send_and_run("sh work/job.sh")

    exec = warm

    def _send_and_run(self, line):
        def send(host):
            *shell, login = self.ssh(host)
            self.time(["rsync", "-a", "-e", shlex.join(shell), "work", f"{login}:"])

        began = time.perf_counter()
        with ThreadPoolExecutor(len(self.hosts)) as pool:
            list(pool.map(send, self.hosts))
        return time.perf_counter() - began + self.time([*self.ssh(self.hosts[0]), line])
