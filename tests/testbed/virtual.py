"""A virtual test machine, with its own kernel, systemd and cloud-init. See docs/test-vms.md."""

import contextlib
import shlex
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass, field

from tests.testbed import keys, qemu, store
from tests.testbed.store import INDEX_ADDRESS

BOOT_SECONDS = 1200
SHUTDOWN_SECONDS = 300  # then the power is cut, as a cloud does
DOOR_PORT = 2222
_AUTHORIZE = "/usr/lib/testbed/authorize"


@dataclass(eq=False)
class VirtualMachine:
    """With `user_data`, cloud-init makes the user and the host key. Without, the test bed does, as a guest agent."""

    bed: object = field(repr=False)
    name: str
    ip: str
    user: str = "ubuntu"
    authorized_keys: list = field(default_factory=list, repr=False)
    user_data: bytes | None = field(default=None, repr=False)
    boot_script: str | None = field(default=None, repr=False)
    hold_boot_script: bool = False
    volumes: list = field(default_factory=list)  # blank disks, by their names under /dev/disk/by-id
    filled_volumes: dict = field(default_factory=dict)  # the same, each with the file that it is a copy of
    environment: dict = field(default_factory=dict, repr=False)
    on_poweroff: object = field(default=None, repr=False)
    delay_ms: float = 0
    ssh_port = 22

    def __post_init__(self):
        self._image = store.current("vm")
        self._host_key = keys.new_private_key()
        self._lock = threading.RLock()
        self._process = None
        self._off = threading.Event()
        self._off.set()
        self._told_to_end = False
        self._logins = [(self.user, key) for key in self.authorized_keys]
        self._folder = self.bed.new_folder()
        self._folder.mkdir()
        self._disks = [qemu.Drive(self._folder / "disk", "qcow2"), qemu.Drive(self._folder / "settings")]
        qemu.make_overlay(self._folder / "disk", self._image / "disk")
        if self.user_data is not None:
            qemu.make_seed(self._folder / "seed", self.name, self.user_data)
            self._disks.append(qemu.Drive(self._folder / "seed"))
        for name in self.volumes:
            qemu.make_blank(self._folder / f"volume-{name}")
            self._disks.append(qemu.Drive(self._folder / f"volume-{name}", serial=name))
        for name, base in self.filled_volumes.items():
            qemu.make_overlay(self._folder / f"volume-{name}", base)
            self._disks.append(qemu.Drive(self._folder / f"volume-{name}", "qcow2", name))

    @property
    def running(self):
        return not self._off.is_set()

    @property
    def pid(self):
        """qemu's."""
        return self._process.pid

    @property
    def console(self):
        """What the machine has written to its serial port since it was last powered on."""
        with contextlib.suppress(FileNotFoundError):
            return (self._folder / "console").read_text(errors="replace")
        return ""

    @property
    def host_keys(self):
        if self.user_data is None:
            return [keys.public_line(self._host_key)]
        return [" ".join(self.run(["cat", "/etc/ssh/ssh_host_ed25519_key.pub"]).stdout.split()[:2])]

    def run(self, argv, user="root", input="", check=True, timeout=300):
        """Through an sshd of the test bed's own, so it is no login. While the machine boots, the status is 255."""
        options = ["BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"]
        options += ["ConnectTimeout=60", "ServerAliveInterval=20", "IdentitiesOnly=yes"]
        ssh = ["ssh", "-F", "none", "-i", self._image / "key", "-p", str(DOOR_PORT), *(f"-o{one}" for one in options)]
        line = shlex.join(map(str, argv if user == "root" else ["runuser", "-u", user, "--", *argv]))
        done = subprocess.run(
            [*ssh, f"root@{self.ip}", line],
            input=input, capture_output=True, text=True, errors="replace", timeout=timeout, check=False,
        )  # fmt: skip
        assert not (check and done.returncode), f"{argv} on {self.name}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def wait_until(self, condition, timeout=BOOT_SECONDS):
        """Until a shell condition holds, also across a boot. Returns False if the machine powers off first."""
        deadline = time.monotonic() + timeout
        while self.running:
            left = deadline - time.monotonic()
            assert left > 0, f"{self.name} never came to: {condition}\n{self.console[-4000:]}"
            loop = ["timeout", int(left) + 1, "sh", "-c", f"until {condition}; do sleep 1; done"]
            if self.run(loop, check=False, timeout=None).returncode == 0:
                return True
            self._off.wait(2)
        return False

    def release_boot_script(self):
        self.run(["rm", "/etc/testbed/hold"])

    def wait_for_boot_script(self, timeout=BOOT_SECONDS):
        if self.wait_until("[ -s /run/boot-script.status ]", timeout):
            return int(self.run(["cat", "/run/boot-script.status"]).stdout)
        return None

    def authorize(self, public_key, user=None):
        login = (user or self.user, public_key.strip())
        if login not in self._logins:
            self._logins.append(login)
            if self.wait_until("true"):
                self.run([_AUTHORIZE, *login])

    def start(self):
        """Returns once the power is on."""
        with self._lock:
            if self.running or not self._folder.exists():
                return
            qemu.make_archive(self._folder / "settings", self._settings())
            tap = self.bed.network.add_tap()
            options = [f"systemd.setenv={name}={value}" for name, value in self.environment.items()]
            options += ["cloud-init=disabled"] if self.user_data is None else []
            options += [f"systemd.hostname={self.name}"]
            argv = qemu.command(self._image, self._disks, self._folder / "console", tap, self.ip, options)
            self._told_to_end = False
            self._off.clear()
            powered = threading.Event()
            threading.Thread(target=self._run_qemu, args=[argv, tap, powered], daemon=True).start()
            powered.wait()

    def stop(self):
        """Presses the power button, again and again, as a machine that is still booting does not notice."""
        self._told_to_end = True
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while self.running and time.monotonic() < deadline:
            with contextlib.suppress(BrokenPipeError, ValueError):
                self._process.stdin.write(b"system_powerdown\n")
            self._off.wait(10)
        self.kill()

    def kill(self):
        with self._lock:
            self._told_to_end = True
            if self.running:
                self._process.kill()
                self._off.wait()

    def destroy(self):
        with self._lock:
            self.kill()
            if self._folder.exists():
                shutil.rmtree(self._folder)
                self.bed.forget(self)

    def _run_qemu(self, argv, tap, powered):
        """The kernel kills qemu when the thread that started it ends, so this one lives as long as qemu should."""
        with (self._folder / "monitor").open("w+") as monitor:
            tied = ["setpriv", "--pdeathsig=KILL", *qemu.FIRST_IN_LINE, *argv]
            streams = {"stdin": subprocess.PIPE, "stdout": monitor, "stderr": monitor, "bufsize": 0}
            with subprocess.Popen(tied, start_new_session=True, **streams) as self._process:
                powered.set()
                status = self._process.wait()
            by_itself = not self._told_to_end
            self.bed.network.unplug(tap, self.ip)
            self._off.set()
            if by_itself and self.on_poweroff:
                self.on_poweroff(self)
            if by_itself and status:
                monitor.seek(0)
                raise RuntimeError(f"qemu failed for {self.name} with status {status}: {monitor.read()}")

    def _interface(self):
        commands = [f"ip route add 10.77.0.0/16 via {self.bed.gateway_ip}"]  # and no default route
        if self.delay_ms:
            commands += [
                "tc qdisc add dev eth0 root handle 1: prio bands 4",
                f"tc qdisc add dev eth0 parent 1:4 netem delay {self.delay_ms}ms",
                f"tc filter add dev eth0 parent 1: protocol ip u32 match ip sport {self.ssh_port} 0xffff flowid 1:4",
            ]
        lines = ["auto eth0", "iface eth0 inet static", f"address {self.ip}/24", *(f"up {one}" for one in commands)]
        return "\n".join([*lines, ""])

    def _settings(self):
        """Unpacked over the root early in each boot."""
        texts = {
            "/etc/network/interfaces.d/eth0": self._interface(),
            "/etc/hostname": f"{self.name}\n",
            "/etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {self.name}\n",
            "/etc/environment": "".join(f"{name}={value}\n" for name, value in self.environment.items()),
            "/etc/apt/sources.list.d/debian.sources": self.bed.mirror.deb822(),
            "/etc/pip.conf": f"[global]\nindex-url = {self.bed.index_url}\ntrusted-host = {INDEX_ADDRESS[0]}\n",
        }
        if self._logins:
            texts["/etc/testbed/logins"] = "".join(shlex.join([_AUTHORIZE, *login]) + "\n" for login in self._logins)
        if self.hold_boot_script:
            texts["/etc/testbed/hold"] = ""
        files = {path: (text, 0o644) for path, text in texts.items()}
        if self.environment:
            files["/etc/sudoers.d/environment"] = (f'Defaults env_keep += "{" ".join(self.environment)}"\n', 0o440)
        if self.user_data is None:
            files["/etc/ssh/ssh_host_ed25519_key"] = (self._host_key, 0o600)
        if self.boot_script:
            files["/etc/testbed/boot-script"] = (self.boot_script, 0o700)
        return files
