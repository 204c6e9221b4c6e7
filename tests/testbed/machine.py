"""A test machine: a Debian root in namespaces of its own, with a real sshd."""

import contextlib
import os
import shutil
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.testbed import keys
from tests.testbed.delay import DelayedPort
from tests.testbed.disk import GUEST, Disk
from tests.testbed.gpus import INSTALLED, add_gpus
from tests.testbed.network import mac_of
from tests.testbed.store import INDEX_ADDRESS

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NAMESPACES = ["--mount", "--pid", "--net", "--uts", "--ipc"]
POWERED_OFF = 42  # the exit status of guest/init


@dataclass
class _Boot:
    """One run of a machine, from power on to power off."""

    process: subprocess.Popen
    pid: int
    cable: str
    relay: DelayedPort | None = None
    over: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class Machine:
    bed: object = field(repr=False)
    name: str
    ip: str
    image: str = "prepared"
    user: str = "ubuntu"
    authorized_keys: list = field(default_factory=list, repr=False)
    sudo: bool | str = True
    password: str | None = field(default=None, repr=False)
    ssh_port: int = 22
    sshd: bool = True
    host_key: str | None = field(default=None, repr=False)
    environment: dict = field(default_factory=dict, repr=False)
    files: dict = field(default_factory=dict, repr=False)
    boot_script: str | None = field(default=None, repr=False)
    on_poweroff: object = field(default=None, repr=False)
    delay_ms: float = 0
    gpus: int = 0
    driver: tuple | None = INSTALLED  # for those GPUs; None is an image without one

    def __post_init__(self):
        self.host_key = self.host_key or keys.new_private_key()
        self.host_keys = [keys.public_line(self.host_key)]
        self._lock = threading.RLock()
        self._boot = None
        self._disk = self._new_disk()

    @property
    def running(self):
        return self._boot is not None and not self._boot.over.is_set()

    @property
    def pid(self):
        """The machine's process 1, as the test sees it."""
        return self._boot.pid

    def path(self, path):
        return self._disk.path(path)

    def authorize(self, public_key, user=None):
        with self._lock:
            if user and user not in self._disk.accounts():
                self._disk.add_user(user)
            self._disk.authorize(user or self.user, [public_key])

    def popen(self, argv, user="root", env=None, cwd=None, **options):
        if not self.running:
            raise RuntimeError(f"{self.name} is not running")
        uid, gid, home = self._disk.accounts()[user]
        enter = [shutil.which("nsenter", path=PATH), f"--target={self.pid}", *NAMESPACES]
        become = ["/usr/bin/setpriv", f"--reuid={uid}", f"--regid={gid}", "--init-groups", "--pdeathsig=KILL"]
        login = {"PATH": PATH, "HOME": home, "USER": user, "LOGNAME": user, "LANG": "C.UTF-8"}
        command = [*enter, *become, "/usr/bin/env", f"--chdir={cwd or home}", *argv]
        return subprocess.Popen(command, env={**login, **(self.environment or {}), **(env or {})}, **options)

    def run(self, argv, user="root", input=None, check=True, timeout=120, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.popen(argv, user, env, text=True, errors="replace", **pipes) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            finally:
                process.kill()
        assert not (check and process.returncode), f"{argv} on {self.name}: {process.returncode}\n{stdout}{stderr}"
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def processes(self):
        lines = []
        for folder in Path(f"/proc/{self.pid}/root/proc").glob("[0-9]*") if self.running else ():
            with contextlib.suppress(OSError):
                line = (folder / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace").strip()
                if line and folder.name != "1" and "[listener]" not in line:
                    lines.append(line)
        return lines

    def wait_for_boot_script(self, timeout=120):
        status, deadline = self.path("/run/boot-script.status"), time.monotonic() + timeout
        while not (status.exists() and status.read_text()):
            assert time.monotonic() < deadline, self.path("/var/log/boot-script.log").read_text()
            time.sleep(0.02)
        return int(status.read_text())

    def start(self, ip=None):
        with self._lock:
            if self.running or self._disk is None:
                return
            network = self.bed.network
            self.ip = network.reserve_ip(ip or self.ip)
            self._configure_boot()
            arguments = [self._disk.root, self.name[:63], self.ip, mac_of(self.ip), network.gateway_ip]
            console = self._disk.folder / "console"
            with console.open("w") as errors:
                process = subprocess.Popen(
                    ["unshare", *NAMESPACES, "--fork", "--kill-child", "bash", GUEST / "enter", *arguments],
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, bufsize=0, start_new_session=True,
                    env={**(self.environment or {}), "PATH": PATH, "HOME": "/root"},
                )  # fmt: skip
            pid = int(process.stdout.readline())
            self._boot = boot = _Boot(process, pid, network.plug(pid))
            if self.delay_ms:
                boot.relay = DelayedPort(pid, (self.ip, self.ssh_port), self.delay_ms)
            process.stdin.write(b"\n")
            ready = process.stdout.readline()
            threading.Thread(target=self._watch, args=[boot, self.ip], daemon=True).start()
            # A boot script may power the machine off before it has said that it is ready.
            if not ready and process.wait() != POWERED_OFF:
                raise RuntimeError(f"{self.name} did not boot: {console.read_text()}")

    def stop(self):
        with self._lock:
            self._end(signal.SIGTERM)

    def kill(self):
        """The cable goes first, so that peers hear nothing, as after a power cut."""
        with self._lock:
            if self.running:
                self.bed.network.unplug(self._boot.cable, self.ip)
            self._end(signal.SIGKILL)

    def wipe(self):
        with self._lock:
            self._end(signal.SIGKILL)
            self._disk.discard()
            self._disk = self._new_disk()
            self.start()

    def destroy(self):
        with self._lock:
            self._end(signal.SIGKILL)
            if self._disk is not None:
                self._disk.discard()
                self._disk = None
                self.bed.forget(self)

    def _end(self, how):
        if self.running:
            if self._boot.process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self._boot.pid, how)
            self._boot.over.wait()

    def _watch(self, boot, address):
        status = boot.process.wait()
        boot.process.stdin.close()
        boot.process.stdout.close()
        if boot.relay:
            boot.relay.close()
        self.bed.network.unplug(boot.cable, address)
        boot.over.set()
        if status == POWERED_OFF and self.on_poweroff:
            self.on_poweroff(self)

    def _new_disk(self):
        disk = Disk(self.bed.new_folder(), self.image)
        disk.add_user(self.user, self.sudo, self.password)
        disk.authorize(self.user, self.authorized_keys)
        disk.write("/etc/ssh/ssh_host_ed25519_key", self.host_key, 0o600)
        disk.write("/etc/ssh/ssh_host_ed25519_key.pub", self.host_keys[0] + "\n")
        disk.write("/etc/hostname", f"{self.name[:63]}\n")
        disk.write("/etc/hosts", f"127.0.0.1 localhost\n127.0.1.1 {self.name[:63]}\n")
        disk.path("/etc/apt/sources.list").unlink()
        disk.write("/etc/apt/sources.list.d/debian.sources", self.bed.mirror.deb822())
        disk.write("/etc/pip.conf", f"[global]\nindex-url = {self.bed.index_url}\ntrusted-host = {INDEX_ADDRESS[0]}\n")
        if self.gpus:
            add_gpus(disk, self.gpus, self.driver)
        for path, content in (self.files or {}).items():
            disk.write(path, content)
        return disk

    def _configure_boot(self):
        disk, environment = self._disk, self.environment or {}
        settings = [
            f"ListenAddress {'127.0.0.1' if self.delay_ms else '0.0.0.0'}:{self.ssh_port}",
            "HostKey /etc/ssh/ssh_host_ed25519_key",
            "KexAlgorithms curve25519-sha256",  # the default one costs ten times the CPU
            f"PasswordAuthentication {'yes' if self.password else 'no'}",
            *(["PermitRootLogin yes"] if self.password else []),
        ]
        if environment:
            escaped = (
                f"{name}={value}".replace("\\", "\\\\").replace('"', '\\"') for name, value in environment.items()
            )
            settings.append("SetEnv " + " ".join(f'"{pair}"' for pair in escaped if "\n" not in pair))
            disk.write("/etc/sudoers.d/environment", f'Defaults env_keep += "{" ".join(environment)}"\n', 0o440)
        disk.write("/etc/ssh/sshd_config.d/testbed.conf", "\n".join(settings) + "\n")
        shutil.rmtree(disk.path("/etc/testbed"), ignore_errors=True)
        if self.sshd:
            disk.write("/etc/testbed/start-sshd", "")
        if self.boot_script:
            disk.write("/etc/testbed/boot-script", self.boot_script, 0o700)
