"""Gives a test machine's users login shells other than bash."""

import shutil

from tests.support.needs import need
from tests.testbed import store

PROGRAMS = {"tcsh": "/usr/bin/tcsh", "csh": "/usr/bin/bsd-csh", "zsh": "/usr/bin/zsh", "fish": "/usr/bin/fish"}


def install_shells(machine):
    need(store.has("shells"), "other shells: python -m tests.prepare shells")
    unpacked = store.current("shells") / "root"
    for folder, target in ("bin", "/usr/bin"), ("usr/bin", "/usr/bin"), ("usr/lib", "/usr/lib"):
        if (unpacked / folder).exists():
            shutil.copytree(unpacked / folder, machine.path(target), symlinks=True, dirs_exist_ok=True)


def set_login_shell(machine, user, shell):
    machine.run(["usermod", "--shell", PROGRAMS[shell], user])
