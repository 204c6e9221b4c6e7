"""Makes the workdir a shallow clone, from a pack that the controller sent. No credential ever comes here."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..errors import SkyError
from . import programs, stages
from .keepsakes import Keepsakes
from .layout import Layout
from .profile import Profile

STAGE = "git"


@dataclass(frozen=True)
class Commit:
    url: str  # without credentials
    id: str
    ref: str | None = None  # in full, such as refs/heads/main

    @property
    def pack_name(self) -> str:
        return f"{self.id}.pack"


def _git(workdir: Path) -> list[str]:
    return ["git", "-C", str(workdir), "--git-dir=.git", "-c", "core.hooksPath=/dev/null"]


def is_current(layout: Layout, commit: Commit) -> bool:
    """Files that `setup` or a job changed are left alone for as long as the commit is the same."""
    if not stages.is_done(layout, STAGE, stages.digest_of(vars(commit))):
        return False
    return programs.output_of([*_git(Profile.load(layout).workdir(layout)), "rev-parse", "HEAD"]) == commit.id


def forget(layout: Layout) -> None:
    stages.forget(layout, STAGE)


def _names(workdir: Path, *words: str) -> set[str]:
    """As the file system spells them, which need not be UTF-8."""
    done = subprocess.run([*_git(workdir), *words], capture_output=True, check=False)
    if done.returncode:
        raise SkyError(f"Could not list the files of {workdir}: {done.stderr.decode(errors='replace').strip()}")
    return set(os.fsdecode(done.stdout).split("\0")[:-1])


def _make_way(workdir: Path, commit: Commit, keepsakes: Keepsakes) -> None:
    """A forced checkout replaces changed files, and untracked ones that are in its way, without a word."""
    tracked = _names(workdir, "ls-files", "-z")
    changed = _names(workdir, "ls-files", "-z", "--modified")
    if programs.output_of([*_git(workdir), "rev-parse", "--verify", "HEAD"]):
        changed |= _names(workdir, "diff-index", "-z", "--cached", "--name-only", "HEAD")
    rows = (row.split("\t", 1) for row in _names(workdir, "ls-tree", "-rtz", commit.id))
    is_folder = {name: facts.split()[1] != "blob" for facts, name in rows}
    at_risk = {name for name in is_folder if name not in tracked} | changed
    links: set[Path] = set()
    for name in sorted(at_risk):
        path = workdir / name
        if links.intersection(path.parents):
            continue
        if path.is_symlink():
            links.add(path)
        if path.is_symlink() or not path.is_dir():
            keepsakes.make_way(str(path))
        elif not is_folder.get(name, True):  # the folder gives way to a file
            for inner in path.rglob("*"):
                if str(inner.relative_to(workdir)) not in tracked and (inner.is_symlink() or not inner.is_dir()):
                    keepsakes.make_way(str(inner))


def check_out(layout: Layout, commit: Commit, keepsakes: Keepsakes) -> None:
    workdir, pack = Profile.load(layout).workdir(layout), layout.root / commit.pack_name
    workdir.mkdir(parents=True, exist_ok=True)
    forget(layout)

    def git(*words: str) -> None:
        programs.run([*_git(workdir), *words], f"check out {commit.id[:12]}", timeout=3600)

    if (workdir / ".git").is_file():  # an earlier workdir was a submodule, or a second work tree
        (workdir / ".git").unlink()
    programs.run(
        ["git", "init", "--quiet", *["--object-format=sha256"] * (len(commit.id) > 40), workdir], "make a repository"
    )
    if programs.output_of([*_git(workdir), "cat-file", "-e", commit.id]) is None:
        with (workdir / ".git" / "shallow").open("a") as shallow:
            shallow.write(f"{commit.id}\n")
    with pack.open("rb") as objects:
        done = subprocess.run(
            [*_git(workdir), "index-pack", "--stdin"], stdin=objects, capture_output=True, check=False
        )
    os.unlink(pack)
    if done.returncode:
        raise SkyError(f"Could not store commit {commit.id[:12]}: {done.stderr.decode(errors='replace').strip()}")
    git("config", "remote.origin.url", commit.url)
    git("config", "--replace-all", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
    _make_way(workdir, commit, keepsakes)
    git("checkout", "--quiet", "--force", "--detach", commit.id)
    if commit.ref:
        git("update-ref", commit.ref, commit.id)
        if commit.ref.startswith("refs/heads/"):
            git("symbolic-ref", "HEAD", commit.ref)
    stages.mark_done(layout, STAGE, stages.digest_of(vars(commit)))
