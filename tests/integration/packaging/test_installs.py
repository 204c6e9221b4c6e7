"""The collection as users install it, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.version import VERSION

from tests.prepare import galaxy_importer
from tests.support.ansible import BIN
from tests.support.needs import need, need_programs, need_root
from tests.support.paths import REPOSITORY
from tests.support.watching import processes_of

NOBODY = 65534


def run(*argv, **options):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The work tree's files as a repository of their own, in a folder of another name."""
    need_programs("git")
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).split("\0"):
        if name and os.path.lexists(REPOSITORY / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name, follow_symlinks=False)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "test", cwd=folder)
    return folder


@pytest.fixture
def outside():
    """A folder with a Python that has the dependencies, and not the checkout."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
        (site_packages(folder) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        yield folder


def site_packages(folder):
    return next(folder.glob("env/lib/python*/site-packages"))


def ansible(folder, program, *words, prefix=()):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8"}
    return run(*prefix, folder / "env/bin/python", BIN / program, *words, cwd=folder, env=env)


def assert_the_example_runs(folder, prefix=()):
    output = ansible(folder, "ansible-playbook", "skylaunch.cluster.launch", "-v", prefix=prefix)
    assert "2 nodes found 664579 primes" in output
    assert not processes_of(folder)


def test_from_a_built_archive(clone, outside):
    ansible(outside, "ansible-galaxy", "collection", "build", clone)
    ansible(outside, "ansible-galaxy", "collection", "install", *outside.glob("skylaunch-cluster-*.tar.gz"))
    assert_the_example_runs(outside)


def test_galaxy_takes_in_the_archive(clone, outside):
    need((galaxy_importer.HOME / "ready").exists(), "galaxy-importer: python -m tests.prepare galaxy_importer")
    ansible(outside, "ansible-galaxy", "collection", "build", clone)
    programs = galaxy_importer.HOME / "bin"
    env = {"PATH": f"{programs}:/usr/bin:/bin", "HOME": str(outside), "LANG": "C.UTF-8"}
    env["GALAXY_IMPORTER_RUN_ANSIBLE_LINT"] = "false"  # it would only warn, and .ci/lint runs the same profile
    archive = f"skylaunch-cluster-{VERSION}.tar.gz"
    log = run(programs / "python", "-m", "galaxy_importer.main", archive, cwd=outside, env=env)
    assert [line for line in log.splitlines() if line.startswith(("WARNING", "ERROR"))] == []

    imported = json.loads((outside / "importer_result.json").read_text())
    assert (
        imported["metadata"]["version"] == tomllib.loads((clone / "pyproject.toml").read_text())["project"]["version"]
    )
    documented = {each["content_name"] for each in imported["docs_blob"]["contents"] if each["doc_strings"]}
    assert documented >= {path.stem for path in clone.glob("plugins/modules/[!_]*.py")} | {"sky", "pod"}


def test_from_a_git_url(clone, outside):
    ansible(outside, "ansible-galaxy", "collection", "install", f"git+file://{clone}")
    assert_the_example_runs(outside)


def test_from_a_wheel_as_an_ordinary_user(clone, outside):
    need_root()
    need_programs("setpriv")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", outside, cwd=clone)
    with zipfile.ZipFile(next(outside.glob("skylaunch-*.whl"))) as wheel:
        wheel.extractall(site_packages(outside))
    run("chown", "-R", f"{NOBODY}:{NOBODY}", outside)
    # Python may be installed under root's home. Reading it is the one right that the user is lent.
    may_read = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *may_read]
    need(subprocess.run([*user, "true"], check=False).returncode == 0, "the right to change user")
    assert_the_example_runs(outside, prefix=user)
