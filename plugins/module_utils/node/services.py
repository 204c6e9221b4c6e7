"""Keeps a node's daemons running: after they die and, if they are enabled, after a reboot.

On a machine that was created for the cluster they are enabled until the user chooses otherwise.
Each has three files under `services/`: the script that becomes the daemon, a link that names its latest process, and a
record of who starts it again. That is systemd where we may use it, and otherwise a loop in a shell, which is small,
needs no free disk, and is not hit by a job that ends every "python".
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

from ..errors import SkyError
from . import bundles, processes, stages, units
from .layout import ON_BOOT_FILE, WATCHDOG_DIR, Layout
from .profile import Profile

_AT_BOOT = WATCHDOG_DIR / "on-boot.d"
_RUN_ALL_AT_BOOT = f'for script in {_AT_BOOT}/*; do sh "$script" & done\n'
_LASTING_VARIABLE = re.compile(r"(?!SSH_|XDG_SESSION_|_$|PWD$|OLDPWD$|SHLVL$)[A-Za-z_]\w*", re.ASCII)
# Names this process as `processes.identity` does. A link needs no free block on the disk.
_RECORD_PROCESS = """read -r stat </proc/$$/stat; set -- ${{stat##*) }}; read -r boot </proc/sys/kernel/random/boot_id
ln -sfn "$$:${{20}}:$boot" {link}"""
# The script's path stays off the command line, so that ending all that is called "skylet" leaves the loop.
_LOOP = f"""script=$SKYLAUNCH_SERVICE; unset SKYLAUNCH_SERVICE
while [ -e "$script" ]; do
    /bin/sh "$script"
    case $? in {units.GIVE_UP}) exit ;; 1) sleep 10 ;; *) sleep 2 ;; esac
done"""


@dataclass(frozen=True)
class Service:
    name: str
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    log: Path


def _file(layout: Layout, name: str, suffix: str) -> Path:
    return layout.root / "services" / f"{name}.{suffix}"


def _is_created(layout: Layout) -> bool:
    return not Profile.load(layout).own_machine


def _has_boot_hook(layout: Layout) -> bool:
    return _is_created(layout) and os.access(WATCHDOG_DIR, os.W_OK)


def _unit_name(layout: Layout, name: str) -> str:
    """The user's own machine may hold several nodes."""
    return name if _is_created(layout) else f"{name}-{stages.digest_of(str(layout.root))[:8]}"


def is_enabled(layout: Layout, name: str) -> bool:
    return bool(stages.read_record(_file(layout, name, "boot")).get("enabled", _is_created(layout)))


def needs_change(layout: Layout, name: str, enabled: bool | None) -> bool:
    """Whether `choose` has anything to do. None leaves things as they are."""
    if enabled and not _has_boot_hook(layout) and not units.are_possible(layout):
        raise SkyError(
            "enabled: a start at boot takes systemd, root or sudo without a password, and a root whose path has no "
            "space or special character. Leave the option out on this host."
        )
    if enabled and stages.read_record(_file(layout, name, "json")).get("unit"):
        return not units.is_enabled(_unit_name(layout, name))
    return enabled not in (None, is_enabled(layout, name))


def choose(layout: Layout, name: str, enabled: bool | None) -> None:
    """Between `stop` and `start`. None forgets the choice."""
    units.remove(_unit_name(layout, name))
    if enabled is None:
        _file(layout, name, "boot").unlink(missing_ok=True)
    else:
        layout.make_root()
        stages.write_record(_file(layout, name, "boot"), {"enabled": enabled})


def is_installed(layout: Layout, name: str) -> bool:
    return _file(layout, name, "boot").exists() or units.is_enabled(_unit_name(layout, name))


def remove_chosen(layout: Layout) -> None:
    """Before a node on the user's machine is ended, or systemd would start its daemons again."""
    for choice in layout.root.glob("services/*.boot"):
        stop(layout, choice.stem, grace=0)
        choose(layout, choice.stem, None)


def _power(layout: Layout, verb: str) -> list[str]:
    return [str(layout.python), "-I", str(bundles.current(layout)), "node.power", verb, str(layout.root)]


def only_on_this_machine() -> str:
    """A shell line. A machine made from an image of this disk must not run this cluster's jobs and its idle rule."""
    cards = Path("/sys/class/net").glob("*/device")
    patterns = [word for card in cards for word in ("-e", (card.parent / "address").read_text().strip())]
    return f"grep -qsxF {shlex.join(patterns)} /sys/class/net/*/address || exit {units.GIVE_UP}" if patterns else ""


def _script(layout: Layout, service: Service, for_later_boots: bool) -> str:
    """The environment is written down only where no process will be left to hand it on."""
    lines = []
    if for_later_boots:
        mask = re.search(r"Umask:\s*(\d+)", Path("/proc/self/status").read_text(errors="replace"))
        lines += [only_on_this_machine(), f"umask {mask[1] if mask else '022'}"]
        lines += [f"export {name}={shlex.quote(value)}" for name, value in _lasting(service.env).items()]
    lines.append(_RECORD_PROCESS.format(link=shlex.quote(str(_file(layout, service.name, "process")))))
    lines.append(f"cd {shlex.quote(str(service.cwd))} || exit {units.GIVE_UP}")
    lines.append(f"exec {shlex.join(service.argv)} </dev/null >>{shlex.quote(str(service.log))} 2>&1")
    return "\n".join(lines) + "\n"


def _lasting(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _LASTING_VARIABLE.fullmatch(name) and value.isprintable()}


def start(layout: Layout, service: Service) -> None:
    """After `stop`. It does not wait for the daemon: see `latest_process`."""
    enabled = is_enabled(layout, service.name)
    as_unit = enabled and units.are_possible(layout)
    by_hook = enabled and not as_unit and _has_boot_hook(layout)
    script = _file(layout, service.name, "sh")
    _file(layout, service.name, "process").unlink(missing_ok=True)
    stages.write_private(script, _script(layout, service, as_unit or by_hook))
    if as_unit:
        stages.write_record(_file(layout, service.name, "json"), {"unit": True})
        units.start(_unit_name(layout, service.name), script, _power(layout, "down"))
        return
    _start_loop(layout, service.name, service.env)
    if by_hook:
        run_at_boot(layout, "services", ["env", "-i", *_power(layout, "up")])


def _start_loop(layout: Layout, name: str, env: Mapping[str, str]) -> None:
    ours = {processes.MARKER: str(layout.root), "SKYLAUNCH_SERVICE": str(_file(layout, name, "sh"))}
    loop = subprocess.Popen(
        ["/bin/sh", "-c", _LOOP, "skylaunch-keeper"], env={**env, **ours}, cwd="/",
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
    )  # fmt: skip
    stages.write_record(_file(layout, name, "json"), {"loop": processes.identity(loop.pid)})


def resume(layout: Layout, name: str) -> None:
    """At boot, without systemd. The caller holds the lock under which the service is started and stopped."""
    if _file(layout, name, "sh").exists() and is_enabled(layout, name) and not is_kept(layout, name):
        _start_loop(layout, name, {})


def run_at_boot(layout: Layout, name: str, argv: Sequence[str]) -> None:
    """Have the boot script start that as the login user, on a machine that has such a script."""
    if not _has_boot_hook(layout):
        return
    earlier = ON_BOOT_FILE.read_text(encoding="utf-8") if ON_BOOT_FILE.exists() else None
    if earlier not in (None, _RUN_ALL_AT_BOOT):  # version 0.1 kept the jobs controller's command there
        stages.write_private(_AT_BOOT / "managed", earlier)
    stages.write_private(_AT_BOOT / name, f"{only_on_this_machine()}\nexec {shlex.join(argv)}\n")
    stages.write_private(ON_BOOT_FILE, _RUN_ALL_AT_BOOT)


def latest_process(layout: Layout, name: str) -> str | None:
    """None until the daemon has been started. It may have ended since."""
    with contextlib.suppress(FileNotFoundError):
        return os.readlink(_file(layout, name, "process"))
    return None


def has_died(layout: Layout, name: str) -> bool:
    process = latest_process(layout, name)
    return process is not None and not processes.is_alive(process)


def is_kept(layout: Layout, name: str) -> bool:
    """Whether something would start it again."""
    record = stages.read_record(_file(layout, name, "json"))
    return _file(layout, name, "sh").exists() and ("unit" in record or processes.is_alive(record.get("loop")))


def stop(layout: Layout, name: str, grace: float) -> None:
    """End the daemon, but not what it has started, and see to it that it stays down."""
    record = stages.read_record(_file(layout, name, "json"))
    _file(layout, name, "sh").unlink(missing_ok=True)
    if record.get("unit"):
        units.stop(_unit_name(layout, name))

    def living() -> list[int]:
        known = filter(None, [record.get("loop"), latest_process(layout, name)])
        return [int(process.partition(":")[0]) for process in known if processes.is_alive(process)]

    if left := processes.end(living, grace):
        raise SkyError(f"The process {min(left)} ({name}) would not end.")
    _file(layout, name, "json").unlink(missing_ok=True)
