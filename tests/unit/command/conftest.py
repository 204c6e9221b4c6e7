import os
from functools import partial

import pytest

from tests.support.command import in_process


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Of a user with no credentials, in an empty folder."""
    for name in os.environ.keys() - {"PATH", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in {"HOME": tmp_path, "SKYLAUNCH_HOME": tmp_path / "home", "USER": "tester"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def command(home, monkeypatch, capfd):
    return partial(in_process, monkeypatch, capfd)
