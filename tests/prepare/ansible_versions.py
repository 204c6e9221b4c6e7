"""The oldest and the newest ansible-core that we support, each in an environment with what the collection needs."""

from dataclasses import dataclass

from tests.prepare import _environments
from tests.support.paths import CACHE


@dataclass(frozen=True)
class Release:
    version: str
    python: str

    @property
    def home(self):
        return CACHE / f"ansible-core-{self.version}"


OLDEST = Release("2.16.20", python="3.11")
NEWEST = Release("2.22.0", python="3.13")


def prepare():
    for release in (OLDEST, NEWEST):
        wanted = [f"ansible-core=={release.version}", *_environments.SETTINGS["project"]["dependencies"]]
        _environments.build(release.home, wanted, release.python)
