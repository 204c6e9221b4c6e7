import json
import subprocess


def command(controller, program, *words, env=None):
    """One of Ansible's other programs, on a `Controller`."""
    done = subprocess.run(
        [controller.programs / program, *words], cwd=controller.folder, env=controller.env | (env or {}),
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=540, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done


def listed(controller, *sources, env=None):
    """The groups' hosts and the hosts' variables."""
    flags = [word for source in sources for word in ("-i", source)]
    done = command(controller, "ansible-inventory", *flags, "--list", env=env)
    assert not done.stderr
    groups = json.loads(done.stdout)
    hosts = groups.pop("_meta")["hostvars"]
    return {name: group["hosts"] for name, group in groups.items() if "hosts" in group}, hosts
