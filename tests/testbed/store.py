"""The test bed's parts in the cache. Each is named by its inputs, so a rebuild never changes one that is in use."""

import fcntl
import hashlib
import json
import shutil

from tests.support.paths import CACHE

HOME = CACHE / "testbed"
SUITE = "bookworm"
INDEX_ADDRESS = ("10.77.0.1", 8080)
INDEX_URL = "http://{}:{}/quick/simple".format(*INDEX_ADDRESS)
PUBLISHED_INDEX_URL = INDEX_URL.replace("/quick", "")


def has(part):
    return (HOME / part).exists()


def current(part):
    return (HOME / part).resolve(strict=True)


def build(part, inputs, make):
    """Make the part's folder with `make(folder)`, unless there is one for these inputs."""
    HOME.mkdir(parents=True, exist_ok=True)
    folder = HOME / f"{part}-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:10]}"
    with (HOME / f"{part}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "ready").touch()
        link = HOME / f"{part}.new"
        link.unlink(missing_ok=True)
        link.symlink_to(folder.name)
        link.replace(HOME / part)


def layers(image):
    """The image's folders, top first."""
    parts = {"bare": ["bare"], "prepared": ["packages", "bare"], "runtime": ["runtime", "packages", "bare"]}
    parts["slurm"] = ["slurm", *parts["runtime"]]
    return [current(part) / "root" for part in parts[image]]
