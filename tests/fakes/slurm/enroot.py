"""A stand-in for enroot, which neither Debian nor conda-forge has. It follows the source and manual of 4.1.2.

The registry, curl, the namespaces and the mounts are real. An image has one layer, and is packed as a tar file. Of the
hooks there are only the home's and NVIDIA's, which leaves its settings in /nvidia-hook.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

# What a site's enroot.conf may say. The environment wins over it.
SITE = {"ENROOT_MOUNT_HOME": "y", "ENROOT_LOGIN_SHELL": "y"}


def setting(name):
    return not re.fullmatch("no?|N[oO]?|[fF](alse)?|FALSE", os.environ.get(name) or SITE[name])


def pull(options):
    """src/docker.sh, with the addresses that enroot 3 reads too."""
    found = re.fullmatch(r"docker://([^#@]+)#([a-z0-9/._-]+)(?::([\w.:-]+))?", options.uri)
    registry, image, tag = found.groups() if found else sys.exit(f"[ERROR] Invalid image reference: {options.uri}")
    netrc = Path(os.environ.get("ENROOT_CONFIG_PATH") or Path.home() / ".config/enroot", ".credentials")
    curl = ["curl", "--silent", "--fail", "--noproxy", "*"]
    curl += ["--header", "Accept: application/vnd.oci.image.manifest.v1+json"]
    text = netrc.read_text() if netrc.exists() else ""
    if re.search(rf"^machine[ \t]+{registry.partition(':')[0]}[ \t]+login[ \t]+\S+[ \t]", text, re.MULTILINE):
        print(f"[INFO] Using credentials from file: {netrc}", file=sys.stderr)
        curl += ["--netrc-file", netrc]
    if any(word.startswith("$") for line in text.splitlines() for word in line.split()[5:6]):
        sys.exit("The real enroot would hand this password to a shell.")

    def get(path):
        done = subprocess.run([*curl, f"http://{registry}/v2/{image}/{path}"], stdout=subprocess.PIPE, check=False)
        return sys.exit(1) if done.returncode else done.stdout

    manifest = json.loads(get(f"manifests/{tag or 'latest'}"))
    config = json.loads(get(f"blobs/{manifest['config']['digest']}"))["config"]
    with open(options.output, "xb") as packed:
        packed.write(get(f"blobs/{manifest['layers'][0]['digest']}"))
    made = {"environment": "\n".join(config["Env"]), "rc": f'exec {" ".join(config["Entrypoint"])} "$@"'}
    with tarfile.open(options.output, "a") as packed:
        for name, content in made.items():
            path = Path(os.environ["ENROOT_TEMP_PATH"], name)
            path.write_text(content + "\n")
            packed.add(path, f"etc/{name}")


def create(options):
    root = Path(os.environ["ENROOT_DATA_PATH"], options.name)
    root.mkdir()
    subprocess.run(["tar", "--extract", "--no-same-owner", "--file", options.image, "--directory", root], check=True)


def _variables(root, names):
    """runtime::_do_environ and common::envfmt: a file of lines, which replaces the whole environment."""
    given = [name if "=" in name else f"{name}={os.environ.get(name, '')}" for name in names]
    lines = "\n".join([(root / "etc/environment").read_text(), *given]).split("\n")
    pairs = filter(None, (re.fullmatch(r"\s*(?!ENROOT_)([A-Za-z_]\w*)=(.*)", line) for line in lines))
    return {pair[1]: re.sub(r"""^["'](.*)["']\s*$""", r"\1", pair[2]) for pair in pairs}


def _mount(root, entry):
    """enroot-mount, in which the target's links lead to the image's root."""
    source, target, _kind, flags = entry.replace(":", " ").split()
    place = root / target.lstrip("/")
    if place.is_symlink():
        place = root / os.readlink(place).lstrip("/")
    if "x-create=auto" in flags.split(","):
        (place if os.path.isdir(source) else place.parent).mkdir(parents=True, exist_ok=True)
        if not place.exists():
            place.touch()
    subprocess.run(["mount", "--no-mtab", "--rbind", source, place], check=True)


def start(options):
    """src/runtime.sh and enroot-switchroot."""
    if not (options.root and options.rw) or setting("ENROOT_LOGIN_SHELL"):
        sys.exit("The stand-in has only --root --rw, and no login shell.")
    if "UNSHARED" not in os.environ:
        os.environ["UNSHARED"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, "-IS", *sys.argv])
    root = Path(os.environ["ENROOT_DATA_PATH"], options.name)
    env = _variables(root, options.env)
    of_the_site = ["/proc:/proc", "/dev:/dev", *[f"{Path.home()}:/root"] * setting("ENROOT_MOUNT_HOME")]
    for entry in [*(f"{each}:none:x-create=auto,rbind" for each in of_the_site), *options.mount]:
        _mount(root, entry)
    nvidia = {**env, **os.environ}
    if nvidia.get("NVIDIA_VISIBLE_DEVICES", "void") != "void":
        chosen = [nvidia["NVIDIA_VISIBLE_DEVICES"], nvidia.get("NVIDIA_DRIVER_CAPABILITIES", "utility")]
        (root / "nvidia-hook").write_text(" ".join(chosen))
    script = Path(options.rc or root / "etc/rc").read_text()
    os.chroot(root)
    os.chdir("/")
    os.execve("/bin/sh", ["sh", "-c", script, "sh", *options.command], env)


def main():
    parser = argparse.ArgumentParser(prog="enroot")
    commands = parser.add_subparsers(required=True)
    for name, run, switches, values, lists, positional in [
        ("import", pull, [], ["--output"], [], "uri"),
        ("create", create, [], ["--name"], [], "image"),
        ("start", start, ["--root", "--rw"], ["--rc"], ["--mount", "--env"], "name"),
    ]:
        command = commands.add_parser(name, allow_abbrev=False)
        command.set_defaults(run=run)
        for option in switches:
            command.add_argument(option, action="store_true")
        for option in values:
            command.add_argument(option)
        for option in lists:
            command.add_argument(option, action="append", default=[])
        command.add_argument(positional)
    command.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
